package bus

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// buildPermissions restricts a runner to its own jobs, responses, bucket and inbox.
func buildPermissions(name string) *server.Permissions {
	consumer, bucket := streamName+"."+name, bucketName(name)
	objects := "OBJ_" + bucket
	return &server.Permissions{
		Subscribe: &server.SubjectPermission{Allow: []string{inboxPrefix(name) + ".>"}},
		Publish: &server.SubjectPermission{Allow: []string{
			heartbeatPrefix + name, responsePrefix + name,
			"$JS.API.CONSUMER.INFO." + consumer, "$JS.API.CONSUMER.MSG.NEXT." + consumer,
			// Later servers put a domain and an account before the stream.
			"$JS.ACK." + consumer + ".>", "$JS.ACK.*.*." + consumer + ".>",
			"$O." + bucket + ".>", "$JS.FC." + objects + ".>", "$JS.FC.*.*." + objects + ".>",
			"$JS.API.STREAM.INFO." + objects, "$JS.API.STREAM.PURGE." + objects, "$JS.API.DIRECT.GET." + objects + ".>",
			"$JS.API.CONSUMER.CREATE." + objects + ".>", "$JS.API.CONSUMER.DELETE." + objects + ".>",
		}},
	}
}

// listUsers lists the hub and the runners that have been enrolled.
func listUsers(options Options) ([]*server.NkeyUser, error) {
	seed, err := options.Keys.loadHubSeed()
	if err != nil {
		return nil, err
	}
	hub, err := derivePublicKey(seed)
	all := []*server.NkeyUser{{Nkey: hub}}
	for _, name := range options.Runners {
		if key, err := options.Keys.ReadRunnerKey(name); err == nil {
			all = append(all, &server.NkeyUser{Nkey: key, Permissions: buildPermissions(name)})
		}
	}
	return all, err
}

// FormatUsersConfig returns the NATS configuration that authorizes the hub and its runners in an account of an existing cluster.
func FormatUsersConfig(options Options) (string, error) {
	all, err := listUsers(options)
	var text strings.Builder
	text.WriteString("users = [\n")
	for _, user := range all {
		fmt.Fprintf(&text, "  {nkey: %s", user.Nkey)
		if p := user.Permissions; p != nil {
			fmt.Fprintf(&text, ", permissions: {\n    subscribe: %q\n    publish: %q}", p.Subscribe.Allow, p.Publish.Allow)
		}
		text.WriteString("}\n")
	}
	return strings.ReplaceAll(text.String(), `" "`, `", "`) + "]\n", err
}

// startEmbeddedServer starts a server in this process.
func startEmbeddedServer(options Options) (*server.Server, error) {
	// The server would report an address in use only in its log.
	probe, err := net.Listen("tcp", options.Listen)
	if err != nil {
		return nil, err
	}
	host, portText, _ := net.SplitHostPort(probe.Addr().String())
	port, _ := strconv.Atoi(portText)
	certificate, certificateErr := options.Keys.loadCertificate()
	users, usersErr := listUsers(options)
	if err := errors.Join(probe.Close(), certificateErr, usersErr); err != nil {
		return nil, err
	}
	embedded, err := server.NewServer(&server.Options{
		Host: host, Port: port, NoSigs: true, NoLog: true, Nkeys: users, AuthTimeout: 10,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13}, TLSTimeout: 10,
		// A static program fits in 8 MiB, and a message is faster than the object store. NATS advises against a larger
		// payload.
		MaxPayload: 8 << 20,
		JetStream:  true, StoreDir: string(options.Keys), JetStreamMaxMemory: int64(len(options.Runners)+1) * bucketBytes,
	})
	if err != nil {
		return nil, err
	}
	embedded.Start()
	if !embedded.ReadyForConnections(time.Minute) {
		embedded.Shutdown()
		return nil, errors.New("the embedded NATS server did not start")
	}
	return embedded, nil
}
