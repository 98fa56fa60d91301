package addons

import (
	"errors"
	"fmt"
	"strings"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/readiness"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/values"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/internal/observedversion"
)

// Validate finds the mistakes in an addon that its schema cannot, without a cluster. Each error names its field.
func Validate(addon *v1alpha1.HelmAddon) error {
	return validate(addon, readiness.NewCompiler())
}

// ValidateFleet is Validate for a FleetAddon.
func ValidateFleet(fleet *v1alpha1.FleetAddon) error {
	var errs []error
	if _, err := fleet.Spec.NamespaceSelector.Matches(nil); err != nil {
		errs = append(errs, fmt.Errorf("spec.namespaceSelector: %w", err))
	}
	part := "spec.helm."
	if fleet.Spec.Observed != nil {
		part = "spec.observed."
	}
	if joined, ok := Validate(fleet.AsAddon("")).(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			errs = append(errs, errors.New(strings.Replace(err.Error(), "spec.", part, 1)))
		}
	}
	return errors.Join(errs...)
}

// ValidateTargetPath says why a valuesFrom entry's targetPath cannot be set. An empty one is valid.
// Validate leaves this out, since the addon works for as long as an optional source is absent.
func ValidateTargetPath(path string) error {
	if path == "" {
		return nil
	}
	return values.CheckPath(path)
}

func validate(addon *v1alpha1.HelmAddon, rules *readiness.Compiler) error {
	var errs []error
	field := func(prefix string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s%w", prefix, err))
		}
	}
	_, err := addon.Spec.ClusterSelector.Matches(nil)
	field("spec.clusterSelector: ", err)
	if observed := addon.Origin.Observed; observed != nil {
		_, err = observedversion.ParseRanges(observed.Versions)
		field("", err)
		if _, err = rules.Compile(observed.ReadinessRules); err != nil {
			errs = append(errs, errors.New(strings.Replace(err.Error(), "rules[", "spec.readinessRules[", 1)))
		}
		return errors.Join(errs...)
	}
	_, err = parseCatalog(addon.Spec.Versions)
	field("", err)
	_, err = rules.Compile(addon.Spec.Readiness.Rules)
	field("spec.readiness.", err)
	if addon.Spec.ValuesTemplate != "" {
		field("spec.", values.Parse(addon.Spec.ValuesTemplate))
	}
	return errors.Join(errs...)
}
