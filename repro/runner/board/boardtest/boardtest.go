// Package boardtest starts an OpenSSH server on loopback that acts as a board.
package boardtest

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// Server accepts logins of the current user with the key in KeyFile.
type Server struct {
	Address, User, KeyFile, HostKey string
}

// Start starts a server that is closed when the test ends.
func Start(t testing.TB) Server {
	t.Helper()
	mustSucceed := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const sshd = "/usr/sbin/sshd"
	_, err := os.Stat(sshd)
	mustSucceed(err)
	if os.Geteuid() == 0 {
		mustSucceed(os.MkdirAll("/run/sshd", 0o755)) // sshd requires this directory when it runs as root.
	}
	account, err := user.Current()
	mustSucceed(err)
	directory := t.TempDir()
	newKey := func(name string) (file, public string) {
		key, private, err := ed25519.GenerateKey(nil)
		mustSucceed(err)
		block, err := ssh.MarshalPrivateKey(private, "")
		mustSucceed(err)
		wrapped, err := ssh.NewPublicKey(key)
		mustSucceed(err)
		file, line := filepath.Join(directory, name), ssh.MarshalAuthorizedKey(wrapped)
		mustSucceed(os.WriteFile(file, pem.EncodeToMemory(block), 0o600))
		mustSucceed(os.WriteFile(file+".pub", line, 0o600))
		return file, strings.TrimSpace(string(line))
	}
	hostFile, hostKey := newKey("host")
	keyFile, _ := newKey("client")
	configFile := filepath.Join(directory, "sshd_config")
	const format = "HostKey %s\nAuthorizedKeysFile %s.pub\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n"
	mustSucceed(os.WriteFile(configFile, fmt.Appendf(nil, format, hostFile, keyFile), 0o600))

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	mustSucceed(err)
	t.Cleanup(func() { listener.Close() })
	// In inetd mode, sshd binds no port that another test could take, and leaves no daemon behind.
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			socket, _ := conn.File()
			conn.Close()
			go func() {
				defer socket.Close()
				cmd := exec.Command(sshd, "-i", "-f", configFile)
				cmd.Stdin, cmd.Stdout = socket, socket
				_ = cmd.Run() // The client sees the failure.
			}()
		}
	}()
	return Server{Address: listener.Addr().String(), User: account.Username, KeyFile: keyFile, HostKey: hostKey}
}
