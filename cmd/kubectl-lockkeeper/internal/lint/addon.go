package lint

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"oras.land/oras-go/v2/registry"

	"github.com/lockkeeper-capi/lockkeeper/addons"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/reads"
)

// helmMistakes finds what the manager meets only when it comes to use it. prefix is where the document has the spec, which may be nil.
func helmMistakes(prefix string, spec *v1alpha1.HelmAddonSpec) error {
	if spec == nil {
		return nil
	}
	errs := []error{registryName(prefix, spec.Chart)}
	for i, ref := range spec.ValuesFrom {
		if err := addons.ValidateTargetPath(ref.TargetPath); err != nil {
			errs = append(errs, fmt.Errorf("%svaluesFrom[%d].targetPath: %w", prefix, i, err))
		}
	}
	return errors.Join(errs...)
}

// registryName refuses a chart that no registry can hold.
func registryName(prefix string, chart v1alpha1.ChartSource) error {
	const rule = "no OCI registry accepts %q: it takes lower-case letters and digits, with a dot, one or two underscores, or dashes between them"
	valid := func(name string) bool { return registry.Reference{Repository: name}.ValidateRepository() == nil }
	address, err := url.Parse(chart.Repository)
	if err != nil {
		return fmt.Errorf("%schart.repository: %w", prefix, err)
	}
	switch folder := strings.Trim(path.Clean("/"+address.Path), "/"); {
	case address.Scheme != "oci":
		return nil
	case folder != "" && !valid(folder):
		return fmt.Errorf("%schart.repository: "+rule, prefix, folder)
	case !valid(chart.Name):
		return fmt.Errorf("%schart.name: "+rule, prefix, chart.Name)
	default:
		return nil
	}
}

// templateRisks finds the reads that fail on some Clusters, or on all that reach them.
func templateRisks(spec v1alpha1.HelmAddonSpec) (risks []mistake) {
	for _, read := range reads.Find(spec.ValuesTemplate) {
		label, isLabel := read.Under("Cluster.metadata.labels")
		_, isAnnotation := read.Under("Cluster.metadata.annotations")
		var message string
		switch {
		case read.Guarded, isLabel && requiresLabel(spec.ClusterSelector, label):
			continue
		case read.Impossible():
			message = "fails, as a Cluster of v1beta2 has no such field"
		case read.Use == "default":
			message = "fails if the key is missing, before default is reached: use dig"
		case isLabel:
			message = "fails on a Cluster without that label: use dig, or require the label in clusterSelector"
		case isAnnotation:
			message = "fails on a Cluster without that annotation: use dig"
		default:
			continue
		}
		if risk := (mistake{"spec.valuesTemplate", read.Text + " " + message}); !slices.Contains(risks, risk) {
			risks = append(risks, risk)
		}
	}
	return risks
}

func requiresLabel(selector v1alpha1.ClusterSelector, key string) bool {
	_, required := selector.MatchLabels[key]
	return required || slices.ContainsFunc(selector.MatchExpressions, func(r v1alpha1.LabelRequirement) bool {
		return r.Key == key && (r.Operator == metav1.LabelSelectorOpIn || r.Operator == metav1.LabelSelectorOpExists)
	})
}
