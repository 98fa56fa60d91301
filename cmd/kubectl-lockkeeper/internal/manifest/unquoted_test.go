package manifest

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestErrorsQuoteNoValue(t *testing.T) {
	for entry, want := range map[string]string{
		"password: *Hunter2abc":                 "alias",
		"password: &Hunter2abc [*Hunter2abc]":   "alias",
		"password: !!int Hunter2abc":            "tag",
		"password: !!int \"Hunter2abc\\nmore\"": "tag",
		"password: {{Hunter2abc}}":              "key",
		"[Hunter2abc]: a":                       "key",
		"~: Hunter2abc":                         "key",
		"password: @Hunter2abc":                 "cannot start any token",
	} {
		t.Run(entry, func(t *testing.T) {
			g := NewWithT(t)
			documents := Parse("file", []byte("---\nkind: Secret\nstringData:\n  user: !!str a\n  "+entry+"\n"))
			g.Expect(documents).To(HaveLen(1))
			g.Expect(documents[0].Err).To(MatchError(And(HavePrefix("not valid YAML: "), ContainSubstring(want), Not(ContainSubstring("Hunter2")))))
			g.Expect(documents[0].Line).To(Equal(5))
		})
	}
}
