package imaptest

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"github.com/backend-triage/triagebot/ingest/mailserver"
	"github.com/backend-triage/triagebot/ingest/mailserver/mailservertest"
)

const dovecotSettings = `
base_dir = DIR/run
state_dir = DIR/state
log_path = /dev/stderr
protocols = imap
listen = 127.0.0.1
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_fsync = never
mail_max_userip_connections = 100
first_valid_uid = 1
default_login_user = %[1]s
default_internal_user = %[1]s
default_internal_group = %[2]s
service anvil {
  chroot =
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
service imap-login {
  chroot =
  inet_listener imap {
    port = %[3]d
  }
  inet_listener imaps {
    port = %[4]d
  }
}
`

// Dovecot 2.4 renamed the settings for certificates, storage and accounts, and refuses a file in the syntax of 2.3.
// 2.3 checks an XOAUTH2 token against the password file, and 2.4 sends it to an introspection endpoint.
const (
	dovecot23Settings = `ssl_cert = <DIR/certificate.pem
ssl_key = <DIR/key.pem
mail_location = maildir:DIR/mail/box
passdb {
  driver = passwd-file
  args = DIR/passwords
}
userdb {
  driver = static
  args = uid=%[1]s gid=%[2]s home=DIR/mail
}`
	dovecot24Settings = `dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
ssl_server_cert_file = DIR/certificate.pem
ssl_server_key_file = DIR/key.pem
mail_driver = maildir
mail_path = DIR/mail/box
oauth2 {
  introspection_url = %[5]s/
  introspection_mode = auth
  username_attribute = username
  active_attribute = active
  active_value = true
}
passdb passwd-file {
  passwd_file_path = DIR/passwords
}
userdb static {
  fields {
    uid = %[1]s
    gid = %[2]s
    home = DIR/mail
  }
}`
)

func findDovecot() string {
	if program, err := exec.LookPath("dovecot"); err == nil {
		return program
	}
	return "/usr/sbin/dovecot" // not on an ordinary user's path
}

// selectVersionSettings returns the settings whose syntax depends on the installed version.
func selectVersionSettings(tb testing.TB) string {
	tb.Helper()
	version, err := exec.CommandContext(tb.Context(), findDovecot(), "--version").Output()
	requireNoError(tb, err)
	if strings.HasPrefix(string(version), "2.3.") {
		return dovecot23Settings
	}
	return dovecot24Settings
}

// startIntrospectionServer returns the URL of an OAuth 2 endpoint whose only active token is the user's password.
func startIntrospectionServer(tb testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		isActive := r.Header.Get("Authorization") == "Bearer "+mailservertest.Password
		fmt.Fprintf(w, `{"active":%t,"username":%q}`, isActive, mailservertest.User)
	}))
	tb.Cleanup(server.Close)
	return server.URL
}

// Dovecot is a running server with one user, mailservertest.User, and an empty INBOX.
type Dovecot struct {
	// Address takes plain text and STARTTLS, and TLSAddress takes TLS.
	Address, TLSAddress string

	tb    testing.TB
	dir   string
	roots *x509.CertPool
	stop  func()
}

// NewDovecot starts a server. Any settings are added to its configuration file.
func NewDovecot(tb testing.TB, settings ...string) *Dovecot {
	tb.Helper()
	plain, secure := listenOnLoopback(tb), listenOnLoopback(tb)
	d := &Dovecot{Address: plain.Addr().String(), TLSAddress: secure.Addr().String(), tb: tb, dir: createDirectory(tb)}
	account, err := user.Current()
	if os.Getuid() == 0 { // Dovecot refuses to handle mail as root
		account, err = user.Lookup("nobody")
	}
	requireNoError(tb, err)
	group, err := user.LookupGroupId(account.Gid)
	requireNoError(tb, err)
	certificate, roots := mailservertest.NewCertificate()
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	requireNoError(tb, err)
	d.roots = roots
	config := fmt.Sprintf(selectVersionSettings(tb)+dovecotSettings, account.Username, group.Name,
		plain.Addr().(*net.TCPAddr).Port, secure.Addr().(*net.TCPAddr).Port, startIntrospectionServer(tb))
	for name, content := range map[string][]byte{
		"dovecot.conf":    []byte(strings.ReplaceAll(config, "DIR/", d.dir+"/") + strings.Join(settings, "\n") + "\n"),
		"passwords":       []byte(mailservertest.User + ":{PLAIN}" + mailservertest.Password + "\n"),
		"certificate.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		"key.pem":         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	} {
		requireNoError(tb, os.WriteFile(filepath.Join(d.dir, name), content, 0o644))
	}
	requireNoError(tb, os.Mkdir(filepath.Join(d.dir, "mail"), 0o700))
	requireNoError(tb, os.Chmod(filepath.Join(d.dir, "mail"), 0o777))
	plain.Close()
	secure.Close()
	d.Start()
	return d
}

// Start starts the server again after Stop, on the same ports.
func (d *Dovecot) Start() {
	d.tb.Helper()
	requireNoError(d.tb, os.RemoveAll(filepath.Join(d.dir, "run")))
	d.stop = startServer(d.tb, exec.Command(findDovecot(), "-F", "-c", filepath.Join(d.dir, "dovecot.conf")), d.dir, d.Address)
}

// Stop kills the server, which closes every connection.
func (d *Dovecot) Stop() {
	d.stop()
	// The ports are released only when all child processes have exited.
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", d.Address)
		if err != nil {
			return
		}
		conn.Close()
	}
}

// Account returns the user's login in a TLS mode.
func (d *Dovecot) Account(mode mailserver.Mode) mailserver.Account {
	account := mailserver.Account{
		Address: d.Address, TLS: mode, RootCAs: d.roots, User: mailservertest.User, Password: mailservertest.Password,
	}
	if mode == mailserver.TLS {
		account.Address = d.TLSAddress
	}
	return account
}

// Login returns a connection for the test's own use, which the caller closes.
func (d *Dovecot) Login() *imapclient.Client {
	d.tb.Helper()
	client, err := imapclient.DialInsecure(d.Address, nil)
	requireNoError(d.tb, err)
	requireNoError(d.tb, client.Login(mailservertest.User, mailservertest.Password).Wait())
	return client
}

// Deliver puts a mail into INBOX. Its line ends may be "\n".
func (d *Dovecot) Deliver(mail string) {
	d.tb.Helper()
	d.DeliverAt(time.Now(), mail)
}

// DeliverAt is Deliver for a mail that was received at another time.
func (d *Dovecot) DeliverAt(received time.Time, mail string) {
	d.tb.Helper()
	client := d.Login()
	defer client.Close()
	mail = strings.ReplaceAll(strings.ReplaceAll(mail, "\r\n", "\n"), "\n", "\r\n")
	command := client.Append("INBOX", int64(len(mail)), &imap.AppendOptions{Time: received})
	_, err := command.Write([]byte(mail))
	requireNoError(d.tb, err)
	requireNoError(d.tb, command.Close())
	_, err = command.Wait()
	requireNoError(d.tb, err)
}

// ResetUIDValidity restarts the server without its indexes, as after a restore from
// backup. INBOX keeps its mail, under a new UIDVALIDITY.
func (d *Dovecot) ResetUIDValidity() {
	d.tb.Helper()
	d.Stop()
	for _, pattern := range []string{"dovecot-uidlist*", "dovecot.*"} {
		files, _ := filepath.Glob(filepath.Join(d.dir, "mail", "box", pattern))
		for _, file := range files {
			requireNoError(d.tb, os.Remove(file))
		}
	}
	d.Start()
}
