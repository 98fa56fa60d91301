// Package lint validates Lockkeeper's objects without a cluster: as the API server would, and then as the manager would.
package lint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/lockkeeper-capi/lockkeeper/addons"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/manifest"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/terminal"
	"github.com/lockkeeper-capi/lockkeeper/gating"
	"github.com/lockkeeper-capi/lockkeeper/gating/custom"
	"github.com/lockkeeper-capi/lockkeeper/internal/crdschema"
)

// Report is the output of lint.
type Report struct {
	// Checked is the number of Lockkeeper's objects.
	Checked  int       `json:"checked"`
	Problems []Problem `json:"problems"`
	// Warnings are about what is valid, and fails on some Clusters.
	Warnings []Problem `json:"warnings,omitempty"`
	// Skipped are the documents of other kinds.
	Skipped []Place `json:"skipped"`
}

// Place is a line of a file, and the object that it is in.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
}

// Problem is one mistake.
type Problem struct {
	Place
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

type mistake struct{ field, message string }

// Valid returns the problems of an object that is about to be created or written out.
func Valid(ctx context.Context, object runtime.Object) error {
	data, err := json.Marshal(object)
	if err != nil {
		return err
	}
	var errs []error
	for _, problem := range Each(ctx, manifest.FromJSON("", data)).Problems {
		errs = append(errs, errors.New(problem.text()))
	}
	return errors.Join(errs...)
}

// Lint checks every document that is, or was meant to be, one of Lockkeeper's. It adds to Each what the manager
// would accept, and then hold upgrades for.
func Lint(ctx context.Context, documents []manifest.Document) Report {
	report, valid := each(ctx, documents)
	for _, addon := range valid {
		problems, warnings := addon.mistakes(valid)
		report.Problems = append(report.Problems, problemsOf(addon.document, problems)...)
		report.Warnings = append(report.Warnings, problemsOf(addon.document, warnings)...)
	}
	return report
}

// Each judges each of Lockkeeper's objects alone, as the API server and then the manager would.
func Each(ctx context.Context, documents []manifest.Document) Report {
	report, _ := each(ctx, documents)
	return report
}

func each(ctx context.Context, documents []manifest.Document) (report Report, valid []*addonInFile) {
	report = Report{Problems: []Problem{}, Skipped: []Place{}}
	// An object that is defined twice is a mistake only within one file, since files can be alternatives, as overlays are.
	type identity struct{ file, kind, namespace, name string }
	defined := map[identity]int{}
	for _, d := range documents {
		place := Place{File: d.File, Line: d.Line, Kind: d.Kind, Name: d.Name}
		if d.Err != nil {
			report.Problems = append(report.Problems, Problem{Place: place, Message: d.Err.Error()})
			continue
		}
		if !ours(d) {
			report.Skipped = append(report.Skipped, place)
			continue
		}
		report.Checked++
		mistakes := check(ctx, d)
		id := identity{d.File, d.Kind, d.Namespace, d.Name}
		if line, again := defined[id]; again && d.Name != "" {
			mistakes = append(mistakes, mistake{"metadata.name", fmt.Sprintf("the same object is defined at line %d", line)})
		}
		defined[id] = d.Line
		report.Problems = append(report.Problems, problemsOf(d, mistakes)...)

		if addon := addonIn(d); addon != nil && len(mistakes) == 0 {
			valid = append(valid, addon)
		}
	}
	return report, valid
}

func problemsOf(d manifest.Document, mistakes []mistake) (problems []Problem) {
	for _, m := range mistakes {
		place := Place{File: d.File, Line: d.LineOf(m.field), Kind: d.Kind, Name: d.Name}
		problems = append(problems, Problem{Place: place, Field: m.field, Message: m.message})
	}
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	})
	return problems
}

// ours is also true for a misspelt group or kind, which must not be skipped. Other projects have kinds
// of the same names, though, so a group that is plainly another's is left alone.
func ours(d manifest.Document) bool {
	group, _, grouped := strings.Cut(d.APIVersion, "/")
	if strings.Contains(strings.ToLower(d.APIVersion), "lockkeeper") {
		return true
	}
	foreignGroup := grouped && !strings.HasSuffix(group, "cluster.x-k8s.io")
	return crdschema.Of(d.Kind) != nil && !foreignGroup
}

func check(ctx context.Context, d manifest.Document) []mistake {
	if want := v1alpha1.GroupVersion.String(); d.APIVersion != want {
		return []mistake{{"apiVersion", fmt.Sprintf("must be %s, not %q", want, d.APIVersion)}}
	}
	schema := crdschema.Of(d.Kind)
	if schema == nil {
		return []mistake{{"kind", fmt.Sprintf("must be one of %s, not %q", strings.Join(crdschema.Kinds(), ", "), d.Kind)}}
	}
	var object map[string]any
	if err := kjson.Unmarshal(d.JSON, &object); err != nil {
		return []mistake{{"", err.Error()}}
	}
	var mistakes []mistake
	refused, sound := schema.Validate(ctx, object)
	for _, m := range refused {
		mistakes = append(mistakes, mistake{m.Field, m.Message})
	}
	for _, field := range d.Repeats() {
		mistakes = append(mistakes, mistake{field, "given more than once, and only the last would count"})
	}
	if !sound {
		return mistakes
	}
	for _, m := range flatten(meaning(d.Kind, object)) {
		if !slices.ContainsFunc(mistakes, func(known mistake) bool { return known.field == m.field }) {
			mistakes = append(mistakes, m)
		}
	}
	return mistakes
}

// meaning finds what a schema cannot: ranges, templates, names, expressions and time zones that the manager would refuse.
func meaning(kind string, object map[string]any) error {
	switch kind {
	case "HelmAddon":
		return as(object, func(a *v1alpha1.HelmAddon) error {
			return errors.Join(addons.Validate(a), helmMistakes("spec.", &a.Spec))
		})
	case v1alpha1.ObservedAddonKind:
		return as(object, func(a *v1alpha1.ObservedAddon) error { return addons.Validate(a.AsAddon()) })
	case v1alpha1.FleetAddonKind:
		return as(object, func(a *v1alpha1.FleetAddon) error {
			return errors.Join(addons.ValidateFleet(a), helmMistakes("spec.helm.", a.Spec.Helm))
		})
	case "UpgradePolicy":
		return as(object, func(p *v1alpha1.UpgradePolicy) error {
			return errors.Join(gating.ValidatePolicy(p.Spec), custom.Validate(p.Spec))
		})
	case "FleetPolicy":
		return as(object, func(p *v1alpha1.FleetPolicy) error {
			return errors.Join(gating.ValidateFleet(p.Spec), custom.ValidateFloor(p.Spec.Require))
		})
	default:
		return nil
	}
}

func as[T any](object map[string]any, validate func(*T) error) error {
	data, err := json.Marshal(object)
	if err != nil {
		return err
	}
	typed := new(T)
	if err := json.Unmarshal(data, typed); err != nil {
		return err
	}
	return validate(typed)
}

var namedField = regexp.MustCompile(`(?s)^(spec[.\w\[\]-]*): ?(.*)`)

func flatten(err error) []mistake {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var mistakes []mistake
		for _, part := range joined.Unwrap() {
			mistakes = append(mistakes, flatten(part)...)
		}
		return mistakes
	}
	if match := namedField.FindStringSubmatch(err.Error()); match != nil {
		return []mistake{{match[1], match[2]}}
	}
	return []mistake{{"", err.Error()}}
}

// text is the problem without its place.
func (p Problem) text() string {
	if p.Field == "" {
		return p.Message
	}
	return p.Field + ": " + p.Message
}

func (p Problem) print(to *terminal.Printer, prefix string) {
	line := p.text()
	if object := strings.TrimSpace(p.Kind + " " + p.Name); object != "" {
		line = object + ": " + line
	}
	to.Verbatim(0, terminal.Strong.Of(fmt.Sprintf("%s:%d: ", p.File, p.Line)), terminal.Plain.Of(prefix+strings.Join(strings.Fields(line), " ")))
}

// Print writes a line for each problem, in the form that editors and CI systems link to its place.
func (r Report) Print(p *terminal.Printer) {
	for _, problem := range r.Problems {
		problem.print(p, "")
	}
	for _, warning := range r.Warnings {
		warning.print(p, "warning: ")
	}
	if len(r.Problems) == 0 {
		p.Printf(terminal.Good, "%s checked, no problems.", terminal.Count(r.Checked, "object"))
	} else {
		p.Printf(terminal.Bad, "%s checked, %s.", terminal.Count(r.Checked, "object"), terminal.Count(len(r.Problems), "problem"))
	}
	if len(r.Skipped) == 0 {
		return
	}
	counts := map[string]int{}
	for _, skipped := range r.Skipped {
		counts[cmp.Or(skipped.Kind, "without a kind")]++
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, fmt.Sprintf("%d %s", counts[kind], kind))
	}
	p.Printf(terminal.Faint, "Skipped, as not Lockkeeper's: %s.", strings.Join(kinds, ", "))
}
