// Package observedversion has the version rules of an observed addon, which the gates and the addon engine share.
package observedversion

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
)

// spelling needs two numbers, so that neither a date nor a commit of digits passes for a version.
var spelling = regexp.MustCompile(`^v?(\d+\.\d+(?:\.\d+)?)(?:[-+_].*)?$`)

// Parse reads a chart's version or an image tag, without its suffix. It returns nil for one that is no version.
func Parse(text string) *semver.Version {
	match := spelling.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	version, _ := semver.NewVersion(match[1])
	return version
}

// Range is an entry of spec.versions.
type Range struct {
	// Text is the range of the addon's own versions.
	Text                 string
	index                int
	versions, kubernetes *semver.Constraints
}

// Has reports whether a version, which may be nil, is in the range.
func (r *Range) Has(version *semver.Version) bool { return version != nil && r.versions.Check(version) }

// Fits reports whether the range supports a Kubernetes version.
func (r *Range) Fits(kubernetes string) bool { return kubeversion.InRange(kubernetes, r.kubernetes) }

// Ranges are oldest first.
type Ranges []*Range

// ParseRanges names the field in its error.
func ParseRanges(entries []v1alpha1.ObservedVersion) (Ranges, error) {
	ranges := make(Ranges, len(entries))
	for i, entry := range entries {
		r := &Range{Text: entry.Version, index: i}
		var err error
		if r.versions, err = semver.NewConstraint(entry.Version); err != nil {
			return nil, fmt.Errorf(`spec.versions[%d].version: %q is not a range such as "1.17.x"`, i, entry.Version)
		}
		if r.kubernetes, err = semver.NewConstraint(entry.Kubernetes); err != nil {
			return nil, fmt.Errorf(`spec.versions[%d].kubernetes: %q is not a range such as ">=1.31 <1.34"`, i, entry.Kubernetes)
		}
		ranges[i] = r
	}
	return ranges, nil
}

// Last returns the last range that fits a Kubernetes version and passes a test, which may be nil. It returns nil if none does.
func (all Ranges) Last(kubernetes string, test func(*Range) bool) *Range {
	for _, r := range slices.Backward(all) {
		if r.Fits(kubernetes) && (test == nil || test(r)) {
			return r
		}
	}
	return nil
}

// Choose returns the range that an addon should be in for a step, or nil if none fits. isIn says which it is in, or
// has been asked to be in. With stay, any of those that fits will do. It is never sent back to an earlier one.
func (all Ranges) Choose(step v1alpha1.AddonStep, stay bool, isIn func(*Range) bool) *Range {
	best := cmp.Or(all.Last(step.ToVersion, func(r *Range) bool { return r.Fits(step.FromVersion) }), all.Last(step.ToVersion, nil))
	if current := all.Last(step.ToVersion, isIn); current != nil && (stay || current.index > best.index) {
		return current
	}
	return best
}

// Ahead returns the published range if the addon has gone on to it from the chosen one, or may have, and otherwise nil.
func (all Ranges) Ahead(chosen *Range, published string, running *semver.Version) *Range {
	for _, r := range all[chosen.index+1:] {
		if r.Text == published && (running == nil || r.Has(running)) {
			return r
		}
	}
	return nil
}

// Outgrown reports whether a Kubernetes version needs another version of the addon than the one that runs.
func (all Ranges) Outgrown(running, kubernetes string) bool {
	version := Parse(running)
	return version != nil && all.Last(kubernetes, nil) != nil && all.Last(kubernetes, func(r *Range) bool { return r.Has(version) }) == nil
}

// Tag returns the tag of an image, or "".
func Tag(image string) string {
	name, _, _ := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(path.Base(name), ":")
	return tag
}
