package link

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/unpack"
)

// sourceHosts lists paste sites, online compilers, file hosts and URL shorteners.
var sourceHosts = []string{
	"pastebin.com", "pastila.nl", "dpaste.com", "dpaste.org", "bpa.st", "hastebin.com", "termbin.com", "sprunge.us", "0x0.st",
	"gist.github.com",
	"wandbox.org", "melpon.org", "ideone.com", "coliru.stacked-crooked.com", "cpp.sh", "onlinegdb.com", "quick-bench.com", "cppinsights.io",
	"rise4fun.com", "play.rust-lang.org",
	"drive.google.com", "dropbox.com", "1drv.ms", "mega.nz", "files.catbox.moe",
	"goo.gl", "tinyurl.com", "bit.ly",
}

// isUnsupportedSource reports whether address is a web page that may show a reproducer, and that a Follower cannot read.
func isUnsupportedSource(address string) bool {
	u, err := url.Parse(address)
	if err != nil || strings.Trim(u.Path, "/") == "" && u.RawQuery == "" {
		return false
	}
	segments := strings.Split(strings.Trim(u.Path, "/"), "/")
	switch {
	case isOnHost(u, sourceHosts...), strings.HasPrefix(u.Hostname(), "paste."), slices.Contains(segments, "snippets"):
		return true
	case len(segments) >= 2 && segments[len(segments)-2] == "z":
		return true // a short link of another Compiler Explorer instance, such as alive2.llvm.org/ce/z/ID
	}
	// A link to a line, or into a compiler's implementation, cites code. A link to another whole file may be the test.
	isCitation := u.Fragment != "" ||
		slices.ContainsFunc(segments, isImplementationDirectory) && !slices.ContainsFunc(segments, isTestDirectory)
	return slices.Contains(segments, "blob") && unpack.IsSource(path.Base(u.Path)) && !isCitation
}

func isImplementationDirectory(name string) bool {
	return slices.Contains([]string{"lib", "include", "gcc", "llvm-project", "mesa"}, name)
}

func isTestDirectory(name string) bool { return name == "test" || name == "testsuite" }
