package predicate

import (
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/library"
)

// CEL charges for a call only once it has returned. Kubernetes adds an estimate from a schema's bounds, which these
// expressions' objects do not have. So a call that could make gigabytes is weighed first.
const (
	// maxBytes bounds a value, and maxElements a list.
	maxBytes    = 16 << 20
	maxElements = 1 << 20
	// elementBytes is what a list is taken to need for each element.
	elementBytes = maxBytes / maxElements
)

var longPrecision = regexp.MustCompile(`%\.\d{4}`)

// amplifiers says, for each function whose result can dwarf its arguments, whether it would be too large.
var amplifiers = map[string]func(args []ref.Val) bool{
	"replace": func(args []ref.Val) bool {
		text, old, replacement := stringOf(args[0]), stringOf(args[1]), stringOf(args[2])
		return strings.Count(text, old)*len(replacement) > maxBytes
	},
	"join": func(args []ref.Val) bool {
		return outweighs(args[0]) || len(args) > 1 && lengthOf(args[0])*len(stringOf(args[1])) > maxBytes
	},
	"format":  func(args []ref.Val) bool { return outweighs(args[1]) || longPrecision.MatchString(stringOf(args[0])) },
	"flatten": func(args []ref.Val) bool { return outweighs(args[0]) },
	"lists.range": func(args []ref.Val) bool {
		length, _ := args[0].(types.Int)
		return length > maxElements
	},
}

// guardAmplifiers declares each of them anew, with its test in front of the library's own code.
func guardAmplifiers(base *cel.Env) (options []cel.EnvOption, _ error) {
	for name, tooLarge := range amplifiers {
		declared := base.Functions()[name]
		bindings, err := declared.Bindings()
		if err != nil {
			return nil, err
		}
		for _, overload := range declared.OverloadDecls() {
			own := bindings[slices.IndexFunc(bindings, func(b *functions.Overload) bool { return b.Operator == overload.ID() })]
			declare := cel.Overload
			if overload.IsMemberFunction() {
				declare = cel.MemberOverload
			}
			options = append(options, cel.Function(name, declare(overload.ID(), overload.ArgTypes(), overload.ResultType(), cel.FunctionBinding(guarded(own, tooLarge)))))
		}
	}
	return options, nil
}

func guarded(own *functions.Overload, tooLarge func([]ref.Val) bool) functions.FunctionOp {
	return func(args ...ref.Val) ref.Val {
		switch {
		case tooLarge(args):
			// This is how CEL's own limit ends an evaluation. An error value could be swallowed by || or all().
			panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded})
		case len(args) == 1 && own.Unary != nil:
			return own.Unary(args[0])
		case len(args) == 2 && own.Binary != nil:
			return own.Binary(args[0], args[1])
		default:
			return own.Function(args...)
		}
	}
}

// sizedCosts also ends a list that doubles at no cost, as the sum of two lists only refers to them.
type sizedCosts struct{ library.CostEstimator }

func (c *sizedCosts) CallCost(function, overload string, args []ref.Val, result ref.Val) *uint64 {
	if lengthOf(result) > maxElements {
		return new(uint64(celconfig.PerCallLimit) + 1)
	}
	return c.CostEstimator.CallCost(function, overload, args, result)
}

func stringOf(value ref.Val) string {
	text, _ := value.(types.String)
	return string(text)
}

// lengthOf is zero for what is not a list.
func lengthOf(value ref.Val) int {
	list, isList := value.(traits.Lister)
	if !isList {
		return 0
	}
	length, _ := list.Size().(types.Int)
	return int(length)
}

// outweighs reports whether a value passes maxBytes once all that it refers to is written out.
func outweighs(value ref.Val) bool {
	left := maxBytes
	var spend func(ref.Val)
	spend = func(value ref.Val) {
		left -= elementBytes
		switch value := value.(type) {
		case types.String:
			left -= len(value)
		case types.Bytes:
			left -= len(value)
		case traits.Iterable:
			for each := value.Iterator(); left >= 0 && each.HasNext() == types.True; {
				item := each.Next()
				spend(item)
				if fields, isMap := value.(traits.Mapper); isMap {
					spend(fields.Get(item))
				}
			}
		}
	}
	spend(value)
	return left < 0
}
