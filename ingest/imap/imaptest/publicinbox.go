package imaptest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/ingest/mailserver"
)

// The list that a PublicInbox archives.
const (
	Newsgroup   = "inbox.compiler.bugs"
	ListAddress = "bugs@lists.example.org"
)

// PublicInbox is a running archive of one list.
type PublicInbox struct {
	Address string

	tb  testing.TB
	dir string
}

// NewPublicInbox starts an empty archive whose first mail will get the UID skipped+1.
func NewPublicInbox(tb testing.TB, skipped int) *PublicInbox {
	tb.Helper()
	listener := listenOnLoopback(tb)
	p := &PublicInbox{Address: listener.Addr().String(), tb: tb, dir: createDirectory(tb)}
	p.runCommand("", "public-inbox-init", "-V2", "--indexlevel=basic", "--ng", Newsgroup, "--skip-artnum="+strconv.Itoa(skipped),
		"bugs", filepath.Join(p.dir, "bugs"), "https://lists.example.org/bugs", ListAddress)
	p.runCommand("", "git", "config", "--file", filepath.Join(p.dir, ".public-inbox", "config"), "publicinboxmda.spamcheck", "none")
	listener.Close()
	startServer(tb, p.buildCommand("public-inbox-imapd", "-W0", "-l", "imap://"+p.Address), p.dir, p.Address)
	return p
}

// Account returns an anonymous login.
func (p *PublicInbox) Account() mailserver.Account {
	return mailserver.Account{Address: p.Address, TLS: mailserver.NoTLS}
}

// Deliver archives a mail.
func (p *PublicInbox) Deliver(mail string) {
	p.tb.Helper()
	p.runCommand(mail, "public-inbox-mda", "--no-precheck")
}

func (p *PublicInbox) buildCommand(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir, "ORIGINAL_RECIPIENT=" + ListAddress}
	return command
}

func (p *PublicInbox) runCommand(input, program string, args ...string) {
	p.tb.Helper()
	command := p.buildCommand(program, args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		p.tb.Fatalf("%s: %v\n%s", program, err, output)
	}
}
