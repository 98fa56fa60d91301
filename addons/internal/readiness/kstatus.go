package readiness

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

const staleMessage = "its controller has not yet observed the latest change"

// defaultStatus is kstatus, but for the kinds of which it says Current too early or never.
func defaultStatus(obj *unstructured.Unstructured) (State, string) {
	if stale(obj) {
		return InProgress, staleMessage
	}
	state, message := kstatus(obj)
	switch obj.GroupVersionKind().GroupKind().String() {
	case "DaemonSet.apps":
		return daemonSetStatus(obj)
	case "StatefulSet.apps":
		// With OnDelete, kstatus does not look at the pods at all.
		if ready, want := integer(obj, 0, "status", "readyReplicas"), integer(obj, 1, "spec", "replicas"); state == Ready && ready < want {
			return InProgress, fmt.Sprintf("Ready: %d/%d", ready, want)
		}
	case "Job.batch":
		if suspended, _, _ := unstructured.NestedBool(obj.Object, "spec", "suspend"); suspended && state != Failed {
			return Ready, ""
		}
		if state == Ready && conditionOf(obj, "Complete").status != "True" {
			return InProgress, "the Job has not completed"
		}
	case "Pod":
		if str(obj, "status", "phase") == "Failed" {
			return Failed, "the Pod has failed"
		}
		// A crash loop or a lack of Nodes often passes while a cluster is upgraded.
		if state == Failed {
			return InProgress, message
		}
	case "APIService.apiregistration.k8s.io":
		if available := conditionOf(obj, "Available"); available.status != "True" {
			return InProgress, "not available: " + cmp.Or(available.reason, "no status yet")
		}
	}
	return state, message
}

// ReadyByDefault judges an object without an addon's rules, or any other object.
func ReadyByDefault(obj *unstructured.Unstructured) bool {
	state, _ := defaultStatus(obj)
	return state == Ready
}

// WithoutMessages says why an object is not ready, and quotes only the reason of a condition.
func WithoutMessages(obj *unstructured.Unstructured) string {
	if stale(obj) {
		return staleMessage
	}
	for _, c := range conditions(obj) {
		if (c.kind == "Stalled" || c.kind == "Reconciling") && c.status == "True" || (c.kind == "Ready" || c.kind == "Available") && c.status != "True" {
			return fmt.Sprintf("its condition %s is %s (%s)", c.kind, c.status, cmp.Or(c.reason, "no reason"))
		}
	}
	return "it does not report ready yet"
}

func kstatus(obj *unstructured.Unstructured) (State, string) {
	// stale has compared the generations, and kstatus fails on controllers that write theirs as a string.
	if fields, ok := obj.Object["status"].(map[string]any); ok {
		if _, isString := fields["observedGeneration"].(string); isString {
			fields = maps.Clone(fields)
			delete(fields, "observedGeneration")
			obj = &unstructured.Unstructured{Object: maps.Clone(obj.Object)}
			obj.Object["status"] = fields
		}
	}
	result, err := status.Compute(obj)
	switch {
	case err != nil:
		return InProgress, "its status has an unusual form: add a readiness rule for this kind"
	case result.Status == status.CurrentStatus:
		return Ready, ""
	case result.Status == status.FailedStatus:
		return Failed, cmp.Or(result.Message, "it is stalled")
	default:
		return InProgress, cmp.Or(result.Message, "it does not report ready yet")
	}
}

func daemonSetStatus(obj *unstructured.Unstructured) (State, string) {
	desired := integer(obj, -1, "status", "desiredNumberScheduled")
	if desired < 0 || integer(obj, 0, "status", "observedGeneration") == 0 {
		return InProgress, staleMessage
	}
	for _, count := range []struct{ label, field string }{
		{"Current", "currentNumberScheduled"},
		{"Updated", "updatedNumberScheduled"},
		{"Available", "numberAvailable"},
		{"Ready", "numberReady"},
	} {
		// With OnDelete, pods are updated only as Nodes are replaced, which waits for this very answer.
		if count.label == "Updated" && str(obj, "spec", "updateStrategy", "type") == "OnDelete" {
			continue
		}
		if have := integer(obj, 0, "status", count.field); have < desired {
			return InProgress, fmt.Sprintf("%s: %d/%d", count.label, have, desired)
		}
	}
	return Ready, ""
}

// stale reports whether the status describes an older generation. Many controllers say that only in their
// conditions, and some leave old conditions behind, so of those only Ready and the newest count.
func stale(obj *unstructured.Unstructured) bool {
	observed := integer(obj, 0, "status", "observedGeneration")
	if written := str(obj, "status", "observedGeneration"); written != "" {
		observed, _ = strconv.ParseInt(written, 10, 64) // zero for a hash, which tells nothing
	}
	if ready := conditionOf(obj, "Ready").generation; ready > 0 && ready < obj.GetGeneration() {
		return true
	}
	if observed == 0 {
		for _, c := range conditions(obj) {
			observed = max(observed, c.generation)
		}
	}
	return observed != 0 && observed < obj.GetGeneration()
}

type condition struct {
	kind, status, reason string
	generation           int64
}

func conditions(obj *unstructured.Unstructured) []condition {
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	items, _ := field.([]any)
	var out []condition
	for _, item := range items {
		fields, _ := item.(map[string]any)
		c := &unstructured.Unstructured{Object: fields}
		out = append(out, condition{str(c, "type"), str(c, "status"), str(c, "reason"), integer(c, 0, "observedGeneration")})
	}
	return out
}

func conditionOf(obj *unstructured.Unstructured, kind string) condition {
	for _, c := range conditions(obj) {
		if c.kind == kind {
			return c
		}
	}
	return condition{}
}

func integer(obj *unstructured.Unstructured, absent int64, path ...string) int64 {
	if value, found, _ := unstructured.NestedInt64(obj.Object, path...); found {
		return value
	}
	return absent
}

func str(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...)
	return value
}
