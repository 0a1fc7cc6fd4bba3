package plan

import "testing"

func TestNameNumberedValuesFindsEntryBlock(t *testing.T) {
	for name, c := range map[string]struct{ module, expected string }{
		"entry block without a label": {
			"define i8 @f(i8 %0) {\n  %5 = add i8 %0, 1\n  ret i8 %5\n}\n",
			"define i8 @f(i8 %n.0) {\nn.1:\n  %n.5 = add i8 %n.0, 1\n  ret i8 %n.5\n}\n",
		},
		"comment before the entry label": {
			"define i8 @f(i8 %0) {\n; CHECK: ret\nentry:\n  ret i8 %0\n}\n",
			"define i8 @f(i8 %n.0) {\n; CHECK: ret\nentry:\n  ret i8 %n.0\n}\n",
		},
		"function on one line": {
			"define void @f() { ret void }\ndefine i8 @g(i8 %0) {\nentry:\n  ret i8 %0\n}",
			"define void @f() { ret void }\ndefine i8 @g(i8 %n.0) {\nentry:\n  ret i8 %n.0\n}",
		},
	} {
		if got := nameNumberedValues(c.module); got != c.expected {
			t.Errorf("%s: got %q, expected %q", name, got, c.expected)
		}
	}
}
