package bus

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// serverName is in the embedded server's certificate. Runners pin the certificate, so the address may change.
const serverName = "triagebot"

// Credentials holds everything that a hub or a runner needs to connect.
type Credentials struct {
	Name string `toml:"name"`
	URL  string `toml:"url"`
	// Seed is the private part of an NKey.
	Seed string `toml:"seed"`
	// Authority holds the only certificates to trust. Empty means the system's.
	Authority string `toml:"authority,multiline"`
	// ServerName replaces the URL's host when the certificate is checked.
	ServerName string `toml:"server_name,omitempty"`
}

func (c Credentials) newAuthOption() (nats.Option, error) {
	key, err := nkeys.FromSeed([]byte(c.Seed))
	if err != nil {
		return nil, fmt.Errorf("invalid seed in the credentials: %w", err)
	}
	public, err := key.PublicKey()
	return nats.Nkey(public, key.Sign), err
}

// connect uses TLS regardless of the URL's scheme, and reconnects indefinitely after the first connection.
func (c Credentials) connect(extra ...nats.Option) (*nats.Conn, error) {
	authOption, err := c.newAuthOption()
	if err != nil {
		return nil, err
	}
	tlsConfig := &tls.Config{ServerName: c.ServerName, MinVersion: tls.VersionTLS12}
	if c.Authority != "" {
		tlsConfig.RootCAs = x509.NewCertPool()
		if !tlsConfig.RootCAs.AppendCertsFromPEM([]byte(c.Authority)) {
			return nil, errors.New("authority contains no PEM certificate")
		}
	}
	return nats.Connect(c.URL, append([]nats.Option{
		authOption, nats.Secure(tlsConfig), nats.Name(c.Name), nats.MaxReconnects(-1), nats.ReconnectWait(heartbeatInterval),
		nats.ReconnectJitter(0, heartbeatInterval), nats.PingInterval(10 * heartbeatInterval), nats.Timeout(20 * heartbeatInterval),
	}, extra...)...)
}

// KeyDirectory is the directory that contains the hub's secrets and each runner's public key.
type KeyDirectory string

// Enroll creates a runner's credentials, which replace any earlier ones. The hub stores only the public key.
func Enroll(options Options, name string) (Credentials, error) {
	credentials := Credentials{Name: name, URL: options.URL, Authority: options.Authority}
	if _, err := options.Keys.loadHubSeed(); err != nil {
		return credentials, err
	}
	if options.Listen != "" {
		certificate, err := options.Keys.loadCertificate()
		if err != nil {
			return credentials, err
		}
		credentials.ServerName = serverName
		credentials.Authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}))
	}
	seed, err := generateSeed()
	if err != nil {
		return credentials, err
	}
	credentials.Seed = string(seed)
	public, err := derivePublicKey(credentials.Seed)
	if err != nil {
		return credentials, err
	}
	return credentials, renameio.WriteFile(options.Keys.joinPath(name+".pub"), []byte(public+"\n"), 0o644)
}

func generateSeed() ([]byte, error) {
	key, err := nkeys.CreateUser()
	if err != nil {
		return nil, err
	}
	return key.Seed()
}

func derivePublicKey(seed string) (string, error) {
	key, err := nkeys.FromSeed([]byte(seed))
	if err != nil {
		return "", err
	}
	return key.PublicKey()
}

func (k KeyDirectory) joinPath(file string) string { return filepath.Join(string(k), file) }

// ReadRunnerKey returns the public key of a runner that has been enrolled.
func (k KeyDirectory) ReadRunnerKey(name string) (string, error) {
	key, err := os.ReadFile(k.joinPath(name + ".pub"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf(`the runner has no credentials: run "triagebot runner enroll %s", then restart`, name)
	}
	return strings.TrimSpace(string(key)), err
}

// loadOrCreateSecret returns the content of file, generating it with create if it does not exist.
func (k KeyDirectory) loadOrCreateSecret(file string, create func() ([]byte, error)) ([]byte, error) {
	data, err := os.ReadFile(k.joinPath(file))
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if err := os.MkdirAll(string(k), 0o700); err != nil {
		return nil, err
	}
	data, err = create()
	if err != nil {
		return nil, err
	}
	return data, renameio.WriteFile(k.joinPath(file), data, 0o600)
}

func (k KeyDirectory) loadHubSeed() (string, error) {
	seed, err := k.loadOrCreateSecret("hub.seed", generateSeed)
	return string(seed), err
}

func (k KeyDirectory) loadCertificate() (tls.Certificate, error) {
	pemData, err := k.loadOrCreateSecret("server.pem", generateCertificate)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(pemData, pemData)
}

func generateCertificate() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// Expiry adds no security to a pinned certificate, and a board without a real-time clock starts in 1970.
	template := &x509.Certificate{DNSNames: []string{serverName}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), err
}
