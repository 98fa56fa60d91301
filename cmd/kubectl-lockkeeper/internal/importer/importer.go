// Package importer turns the addons of other managers into HelmAddons that adopt what is running.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/lint"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/manifest"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/terminal"
)

// Options supply what the sources do not say.
type Options struct {
	// Namespace is for what has none of its own, and for a HelmRelease whose own is in a workload cluster. It may be empty.
	Namespace string
	// Kubernetes is the range of every version entry.
	Kubernetes string
	// ChartVersions are exact versions, by the name or namespace/name of the HelmChartProxy or of the cluster stack's chart folder.
	ChartVersions map[string]string

	// Repository, Selector and Charts are for a clusteraddon.yaml: where its charts are published,
	// which Clusters use it, and the folder with the charts' sources. Selector is also for a HelmRelease that names no Cluster.
	Repository string
	Selector   *metav1.LabelSelector
	Charts     string
}

// Level is how much a note matters.
type Level string

// The levels.
const (
	// Skipped means that no HelmAddon was made.
	Skipped Level = "Skipped"
	// ActionNeeded means that the HelmAddon does not work until someone does something.
	ActionNeeded Level = "ActionNeeded"
	// Changed means that it works, and differs from its source.
	Changed Level = "Changed"
)

// Note is something that was not carried over.
type Note struct {
	Level   Level  `json:"level"`
	Source  string `json:"source"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

// Result is the output of import. It is a List that kubectl can apply, which ignores the other fields.
type Result struct {
	metav1.TypeMeta `json:",inline"`
	Items           []v1alpha1.HelmAddon `json:"items"`
	Notes           []Note               `json:"notes"`
	// Handover is what to do about the old manager.
	Handover []string `json:"handover"`
}

// Complete reports whether everything was converted, and works as it stands.
func (r Result) Complete() bool {
	return !slices.ContainsFunc(r.Notes, func(n Note) bool { return n.Level != Changed })
}

type importer struct {
	Options
	Result
	// sources are the keys that ChartVersions may have.
	sources []string
}

// Import converts every HelmChartProxy, HelmRelease and clusteraddon.yaml among the documents.
func Import(ctx context.Context, documents []manifest.Document, options Options) (Result, error) {
	im := &importer{Options: options, Result: Result{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: []v1alpha1.HelmAddon{}, Notes: []Note{},
	}}
	for _, d := range documents {
		if d.Err != nil {
			return Result{}, fmt.Errorf("%s: %w", d.Place(), d.Err)
		}
	}
	releases, err := releasesOf(documents)
	if err != nil {
		return Result{}, err
	}
	for _, d := range documents {
		switch {
		case d.Kind == "HelmChartProxy":
			im.handover(caaphHandover)
			im.proxy(ctx, d, releases)
		case d.APIVersion == CAAPH.String() && d.Kind != "HelmReleaseProxy":
			return Result{}, fmt.Errorf("%s: kind %q is neither HelmChartProxy nor HelmReleaseProxy", d.Place(), d.Kind)
		case d.Kind == FluxRelease().Kind && strings.HasPrefix(d.APIVersion, FluxRelease().Group+"/"):
			im.handover(fluxHandover)
			im.fluxRelease(ctx, d, documents)
		case isClusterAddon(d):
			im.handover(csoHandover)
			if err := im.clusterAddon(ctx, d); err != nil {
				return Result{}, fmt.Errorf("%s: %w", d.Place(), err)
			}
		}
	}
	if len(im.Handover) == 0 {
		return Result{}, errors.New("found no HelmChartProxy, no HelmRelease, and no clusteraddon.yaml with addonStages")
	}
	for _, name := range slices.Sorted(maps.Keys(options.ChartVersions)) {
		if !slices.Contains(im.sources, name) {
			return Result{}, fmt.Errorf("--chart-version: nothing to import is called %q", name)
		}
	}
	return im.Result, nil
}

func (im *importer) handover(steps string) {
	if !slices.Contains(im.Handover, steps) {
		im.Handover = append(im.Handover, steps)
	}
}

// draft collects the notes on one source, so that a source that is skipped reports only why.
type draft struct {
	source string
	notes  []Note
}

func (d *draft) note(level Level, field, format string, args ...any) {
	d.notes = append(d.notes, Note{Level: level, Source: d.source, Field: field, Message: fmt.Sprintf(format, args...)})
}

func (d *draft) skipped() bool {
	return slices.ContainsFunc(d.notes, func(n Note) bool { return n.Level == Skipped })
}

// decode reads a document, and notes whatever the target has no place for.
func (d *draft) decode(document manifest.Document, target any) error {
	unknown, err := kjson.UnmarshalStrict(document.JSON, target, kjson.DisallowUnknownFields)
	for _, problem := range unknown {
		if field, ok := errors.AsType[kjson.FieldError](problem); ok {
			d.note(ActionNeeded, field.FieldPath(), "this field is not known, and was left out: see whether it is misspelt or matters")
		}
	}
	for _, field := range document.Repeats() {
		d.note(ActionNeeded, field, "it is given more than once, and only the last was read")
	}
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// finish adds the addons, unless the source was skipped or one of them would be refused. It reports which.
func (im *importer) finish(ctx context.Context, d *draft, addons ...v1alpha1.HelmAddon) bool {
	for _, addon := range addons {
		if d.skipped() {
			break
		}
		if err := lint.Valid(ctx, &addon); err != nil {
			d.note(Skipped, "", "its HelmAddon would be invalid: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
		}
		if slices.ContainsFunc(im.Items, func(a v1alpha1.HelmAddon) bool { return a.Namespace == addon.Namespace && a.Name == addon.Name }) {
			d.note(Skipped, "", "an earlier source has made a HelmAddon called %s", addon.Name)
		}
	}
	if d.skipped() {
		im.Notes = append(im.Notes, slices.DeleteFunc(d.notes, func(n Note) bool { return n.Level != Skipped })...)
		return false
	}
	im.Items, im.Notes = append(im.Items, addons...), append(im.Notes, d.notes...)
	return true
}

func (im *importer) newAddon(namespace, name string) v1alpha1.HelmAddon {
	namespace = cmp.Or(namespace, im.Namespace)
	im.sources = append(im.sources, name, namespace+"/"+name)
	return v1alpha1.HelmAddon{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "HelmAddon"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
	}
}

func selectorOf(selector metav1.LabelSelector) v1alpha1.ClusterSelector {
	converted := v1alpha1.ClusterSelector{MatchLabels: map[string]v1alpha1.LabelValue{}}
	for key, value := range selector.MatchLabels {
		converted.MatchLabels[key] = v1alpha1.LabelValue(value)
	}
	for _, r := range selector.MatchExpressions {
		converted.MatchExpressions = append(converted.MatchExpressions, requirement(r.Key, r.Operator, r.Values))
	}
	return converted
}

func requirement(key string, operator metav1.LabelSelectorOperator, values []string) v1alpha1.LabelRequirement {
	r := v1alpha1.LabelRequirement{Key: key, Operator: operator}
	for _, value := range values {
		r.Values = append(r.Values, v1alpha1.LabelValue(value))
	}
	return r
}

// PrintNotes writes what was not carried over, and what to do next.
func (r Result) PrintNotes(p *terminal.Printer) {
	tones := map[Level]terminal.Tone{Skipped: terminal.Bad, ActionNeeded: terminal.Caution}
	source := ""
	for _, note := range r.Notes {
		if note.Source != source {
			source = note.Source
			p.Printf(terminal.Strong, "%s", source)
		}
		p.Hang(2, tones[note.Level].Of(string(note.Level)+": "), terminal.Plain.Of(strings.TrimPrefix(note.Field+": "+note.Message, ": ")))
	}
	if len(r.Items) == 0 {
		p.Printf(terminal.Bad, "Made no HelmAddon.")
		return
	}
	p.Printf(terminal.Plain, "Made %s. %s", terminal.Count(len(r.Items), "HelmAddon"), strings.Join(r.Handover, " "))
}
