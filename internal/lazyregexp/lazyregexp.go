// Package lazyregexp compiles regular expressions on first use. Compiling all of them during package initialization would add
// milliseconds to every command, although most commands use few of them.
package lazyregexp

import (
	"regexp"
	"sync"
	"testing"
)

// New returns a function that compiles pattern on its first call, and returns the same result from then on. It is safe for
// concurrent use. In a test binary New compiles pattern immediately, so that an invalid one panics even if no test uses it.
func New(pattern string) func() *regexp.Regexp {
	compile := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	if testing.Testing() {
		compile()
	}
	return compile
}
