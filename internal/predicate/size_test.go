package predicate

import (
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	. "github.com/onsi/gomega"
)

func TestShortExpressionCannotMakeAHugeValue(t *testing.T) {
	cache := NewCache(16, cel.Variable("self", cel.DynType))
	eval := func(source string) (bool, error) {
		expression, err := cache.Compile(source)
		NewWithT(t).Expect(err).NotTo(HaveOccurred(), source)
		result, _, err := expression.Eval(t.Context(), map[string]any{"self": strings.Repeat("x", 8000)})
		return result, err
	}
	doubled := func(times int, use string) string {
		return "[[self]].all(l, " + strings.Repeat("[l + l].all(l, ", times) + use + strings.Repeat(")", times+1)
	}
	for _, source := range []string{
		"self.replace('', self) != ''", "self.replace('x', self, -1) != '' || true",
		doubled(12, "l.join() != ''"), "self.split('').join(self) != ''", doubled(12, "'%s'.format([l]) != ''"), "'%.99999f'.format([1.0]) != ''",
		doubled(12, "[l.map(x, l)].all(m, m.flatten().size() > 0)"), doubled(21, "l.size() > 0"), "lists.range(2000000).size() > 0",
	} {
		NewWithT(t).Expect(eval(source)).Error().To(MatchError(ErrTooCostly), source)
	}
	for _, source := range []string{
		"'a-b-c'.replace('-', '.') == 'a.b.c'", "self.replace('x', 'y', 1).startsWith('yx')", "['a', 'b'].join() + ['a', 'b'].join('-') == 'aba-b'",
		"'%s %.1f'.format([{'a': 1}, 0.5]) != ''", "[[1], [2]].flatten() == [1, 2] && [[[1]]].flatten(2) == [1]", "lists.range(3) == [0, 1, 2]",
	} {
		NewWithT(t).Expect(eval(source)).To(BeTrue(), source)
	}
}
