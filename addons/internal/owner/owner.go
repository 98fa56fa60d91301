// Package owner reads what Flux's and Argo CD's objects, and workloads, say of an addon. It does no I/O.
package owner

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/fault"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// Report is an owner's word on its addon.
type Report struct {
	// Behind is why its status does not stand for its spec, or "". Failed means that waiting is unlikely to help.
	Behind string
	Failed bool
	// Version is empty if the owner knows none that has been applied.
	Version string
	// Change differs for each change that has been applied.
	Change string
	// Inputs, if set, is a digest of what else decides the result, such as values that no revision stands for.
	Inputs  string
	Objects []release.Object
	// Stored is the Helm release that has the version and the objects instead, and Revision the one that the owner knows.
	Stored   types.NamespacedName
	Revision int
}

// Cluster is what an owner's object has to be about.
type Cluster struct {
	Name     string
	Endpoint string
	// Remote means that the object is in the management cluster.
	Remote bool
}

func decode(object *unstructured.Unstructured, into any) error {
	data, err := object.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return malformed("its field %s has the wrong type, %s", strings.ToLower(wrong.Field), wrong.Value)
	} else if err != nil {
		return malformed("%v", err)
	}
	return nil
}

func malformed(format string, args ...any) error {
	return fault.Newf(v1alpha1.ReasonOwnerMalformed, "%s", fmt.Sprintf(format, args...))
}

func mismatch(message string) error { return fault.Newf(v1alpha1.ReasonOwnerMismatch, "%s", message) }
