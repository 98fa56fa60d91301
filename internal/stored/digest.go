package stored

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// Inputs is a digest of what a verdict is bound to, besides its request.
func (o *Objects) Inputs() string {
	content := fmt.Appendf(nil, "%s/%d|%s|", o.Cluster.UID, o.Cluster.Generation, o.Policy.revision)
	content = fmt.Appendf(content, "%s%q|", metadataOf(o.Cluster), o.OtherRevisions)
	content = o.appendAddons(content)
	for _, f := range o.Fleets {
		content = fmt.Appendf(content, "%s/%d;", f.UID, f.Generation)
	}
	for _, h := range o.Halts {
		content = fmt.Appendf(content, "%s;", h.UID)
	}
	for _, a := range o.CurrentApprovals() {
		content = fmt.Appendf(content, "%s;", a.UID)
	}
	return digest(content, 12)
}

// AddonInputs is a digest of the addons, their values' sources and their charts' Secrets.
// The addon engine itself compares what their templates give.
func (o *Objects) AddonInputs() string {
	return digest(o.appendAddons(nil), 12)
}

// PlanInputs is a digest of what decides how the addons render for the Cluster, and of how their releases stand.
func (o *Objects) PlanInputs() string {
	content := o.appendAddons(fmt.Appendf(nil, "%s%q|", RevisionOf(o.Cluster), o.OtherRevisions))
	if o.ControlPlane != nil {
		content = fmt.Appendf(content, "%s/%d|", o.ControlPlane.Version, o.ControlPlane.Object.GetGeneration())
	}
	for _, a := range o.Gate.Status.Addons {
		content = fmt.Appendf(content, "%s/%s/%s/%d/%q;", a.Name, a.State, a.Reason, a.Revision, a.RunningVersion)
	}
	return digest(content, 12)
}

func (o *Objects) appendAddons(content []byte) []byte {
	for _, a := range o.Addons {
		content = fmt.Appendf(content, "%s/%d/%q%q;", a.UID, a.Generation, a.Annotations[v1alpha1.RetryAnnotation], o.ValueRevisions[a.Name])
	}
	for _, revision := range o.ChartRevisions {
		content = fmt.Appendf(content, "%q", revision)
	}
	return content
}

// metadataOf words an object's labels and annotations, which change without its generation. Cluster API's notes of an
// upgrade's progress are left out: they change between any two hooks, and the request already stands for them.
func metadataOf(object metav1.Object) string {
	annotations := maps.Clone(object.GetAnnotations())
	delete(annotations, runtimev1.PendingHooksAnnotation)
	delete(annotations, clusterv1.ClusterTopologyUpgradeStepAnnotation)
	return fmt.Sprintf("%q%q", object.GetLabels(), annotations)
}

// RevisionOf identifies an object's spec, labels and annotations.
func RevisionOf(object metav1.Object) string {
	return digest(fmt.Appendf(nil, "%s/%d%s", object.GetUID(), object.GetGeneration(), metadataOf(object)), 12)
}

// RevisionWithStatus also covers the status, where infrastructure providers publish networks and addresses.
// Conditions are left out, or a provider that keeps rewriting them would keep every verdict from being used.
func RevisionWithStatus(object *unstructured.Unstructured) string {
	status, _, _ := unstructured.NestedMap(object.Object, "status")
	for _, conditions := range []string{"conditions", "deprecated", "v1beta2"} {
		delete(status, conditions)
	}
	return digest(fmt.Append(nil, RevisionOf(object), status), 12)
}

// Policies is a digest of the content of the policies that apply. It is the same for one that was deleted and made again.
func (o *Objects) Policies() string {
	specs := []any{o.Policy.Spec}
	for _, f := range o.Fleets {
		specs = append(specs, f.Spec)
	}
	// Specs are plain data, which always encodes.
	content, _ := json.Marshal(specs)
	return digest(content, 6)
}

// Edition identifies an edit of an addon. It leaves out the values that are the Cluster's own, so that it is the same
// on all its Clusters.
func (o *Objects) Edition(addon *v1alpha1.HelmAddon) string {
	content := fmt.Appendf(nil, "%s/%d", addon.UID, addon.Generation)
	revisions := o.ValueRevisions[addon.Name]
	for i, ref := range addon.Spec.ValuesFrom {
		if i < len(revisions) && ref.NameFor("") == ref.Name {
			content = fmt.Appendf(content, "/%s", revisions[i])
		}
	}
	return digest(content, 6)
}

// Content identifies what an addon would apply to the Cluster, for an approval to be bound to. Sources of values
// count by their resource versions, so that it gives nothing of a Secret away.
func (o *Objects) Content(addon *v1alpha1.HelmAddon) string {
	spec := addon.Spec
	spec.ClusterSelector, spec.Suspend = v1alpha1.ClusterSelector{}, false
	var observed v1alpha1.ObservedAddonSpec
	if addon.Origin.Observed != nil {
		observed = *addon.Origin.Observed
		observed.ClusterSelector = v1alpha1.ClusterSelector{}
	}
	// Specs are plain data, which always encodes.
	content, _ := json.Marshal([]any{addon.Namespace, spec, observed, addon.Origin.ClusterValues, o.ValueRevisions[addon.Name]})
	// With a letter first, YAML never takes it for a number.
	return "c" + digest(content, 16)
}

func digest(content []byte, bytes int) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:bytes])
}
