// Package predicate compiles and runs users' CEL expressions that give true or false,
// with Kubernetes' libraries and its cost limit.
package predicate

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/interpreter"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// Errors that hold nothing of an expression's input. Each completes a sentence about the expression.
var (
	ErrNotBool   = errors.New("does not give true or false")
	ErrTooCostly = fmt.Errorf("exceeds the CEL cost limit of %d", celconfig.PerCallLimit)
)

// Cache compiles expressions over one set of variables, and keeps those that were used last.
type Cache struct {
	env      func() (*cel.Env, error)
	compiled *lru.Cache
}

// NewCache returns a Cache of up to size expressions. The costly environment is built at the first use.
func NewCache(size int, variables ...cel.EnvOption) *Cache {
	return &Cache{compiled: lru.New(size), env: sync.OnceValues(func() (*cel.Env, error) {
		// The environment for stored expressions has every library, and its programs have the cost limit.
		base := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).StoredExpressionsEnv()
		guards, err := guardAmplifiers(base)
		if err != nil {
			return nil, err
		}
		return base.Extend(append(guards, variables...)...)
	})}
}

// Len is the number of expressions that are kept.
func (c *Cache) Len() int { return c.compiled.Len() }

// Compile returns the expression, or its first mistake.
func (c *Cache) Compile(source string) (*Expression, error) {
	if cached, ok := c.compiled.Get(source); ok {
		return cached.(*Expression), nil
	}
	env, err := c.env()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("line %d, column %d: %s",
			max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1, text.Line(first.Message, 256))
	}
	if out := ast.OutputType(); !out.IsExactType(cel.BoolType) && !out.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("%w, but %s", ErrNotBool, out)
	}
	program, err := env.Program(ast, cel.InterruptCheckFrequency(celconfig.CheckFrequency), cel.CostTracking(&sizedCosts{}))
	if err != nil {
		return nil, err
	}
	compiled := &Expression{Source: source, program: program}
	c.compiled.Add(source, compiled)
	return compiled, nil
}

// Expression is shared between goroutines, and must not be changed.
type Expression struct {
	Source  string
	program cel.Program
}

// Eval returns the result and its cost. Any error but ErrNotBool and ErrTooCostly is CEL's own, and may quote the variables.
func (e *Expression) Eval(ctx context.Context, variables map[string]any) (result bool, cost uint64, _ error) {
	out, details, err := e.program.ContextEval(ctx, variables)
	cost = ptr.Deref(details.ActualCost(), 0)
	if cancelled, ok := errors.AsType[interpreter.EvalCancelledError](err); ok && cancelled.Cause == interpreter.CostLimitExceeded {
		return false, cost, ErrTooCostly
	}
	if err != nil {
		return false, cost, err
	}
	result, ok := out.Value().(bool)
	if !ok {
		return false, cost, ErrNotBool
	}
	return result, cost, nil
}
