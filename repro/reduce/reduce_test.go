package reduce

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func TestCanceledShrinkerKeepsBestText(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	const source = "int unused;\nvoid f() { before(); crash(); }\n"
	s := shrinker{best: source, test: func(_ context.Context, text string) (bool, error) {
		if !strings.Contains(text, "crash") {
			stop()
		}
		return strings.Contains(text, "crash"), nil
	}}
	err := s.shrinkC(ctx, nil)
	if !errors.Is(err, context.Canceled) || !strings.Contains(s.best, "crash") || strings.Contains(s.best, "unused") {
		t.Errorf("got %q, %v", s.best, err)
	}
}

func TestStripModuleKeepsAttributesOnlyIfNeeded(t *testing.T) {
	const module = "source_filename = \"a.c\"\n@unused = global i32 0\n@g = global i32 0\ndeclare void @h()\n" +
		"define i32 @f() #0 !dbg !1 {\n  %r = load i32, ptr @g, !tbaa !2\n  ret i32 %r\n}\nattributes #0 = { optnone }\n!1 = !{}\n"
	const body = " {\n  %r = load i32, ptr @g\n  ret i32 %r\n}\n"
	for required, expected := range map[string]string{
		"load":    "@g = global i32 0\ndefine i32 @f()" + body,
		"optnone": "@g = global i32 0\ndefine i32 @f() #0" + body + "attributes #0 = { optnone }\n",
		"!tbaa":   module,
	} {
		s := shrinker{best: module, test: func(_ context.Context, text string) (bool, error) {
			return strings.Contains(text, required), nil
		}}
		if err := s.stripModule(t.Context()); err != nil || s.best != expected {
			t.Errorf("requiring %q: got %q, %v; expected %q", required, s.best, err, expected)
		}
	}
}

func FuzzEditsStayInsideTheText(f *testing.F) {
	f.Add("#define A \\\n 1\nnamespace n { template <class T> struct s { int (*p)(T, ...); }; }\n" +
		"int f(,) { if (a[1]) { g(\"}\", ')'); } else {} ")
	f.Add("define i32 @f(i32 %x) #0 {\n  %r = add i32 %x, 1\n  ret i32 %r\n}\n")
	f.Fuzz(func(t *testing.T, text string) {
		formatSource(text)
		isolateFunction(text, "f", extractInstructions)
		for _, p := range append(listFinePasses(), removeUnreachable, removeBodies, removeStatements(1), hoistBlocks) {
			for _, e := range p(text) {
				if e.from >= e.to || e.to > len(text) {
					t.Errorf("%+v is outside %q", e, text)
				}
			}
		}
	})
}
