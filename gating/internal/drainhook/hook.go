// Package drainhook puts Lockkeeper's pre-drain hooks on Machines, takes them off, and passes them between managers.
// The Machine guard and the gate between Machines have one each.
package drainhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=patch

// Hook is one pre-drain hook, and all that is written along with it.
type Hook struct {
	Annotation string
	// Notes are other annotations that go when the hook does.
	Notes []string
	// MachineCondition says why a Machine is held. ClusterCondition follows the Machines that were let go.
	MachineCondition, ClusterCondition string
}

// VIP is the Machine guard's hook.
func VIP() Hook {
	return Hook{
		Annotation: v1alpha1.VIPHookAnnotation, Notes: []string{v1alpha1.VIPHandoverAnnotation},
		MachineCondition: v1alpha1.VIPSafeToDeleteCondition, ClusterCondition: v1alpha1.VIPMovedCondition,
	}
}

// Machines is the hook of the gate between Machines.
func Machines() Hook {
	return Hook{
		Annotation: v1alpha1.MachinesHookAnnotation, Notes: []string{v1alpha1.HeldInRolloutAnnotation},
		MachineCondition: v1alpha1.SafeToDrainCondition, ClusterCondition: v1alpha1.MachineLeavingCondition,
	}
}

// On reports whether a Machine has the hook.
func (h Hook) On(machine *clusterv1.Machine) bool {
	return metav1.HasAnnotation(machine.ObjectMeta, h.Annotation)
}

// OnAny reports whether one of the Machines has it.
func (h Hook) OnAny(machines []clusterv1.Machine) bool {
	return slices.ContainsFunc(machines, func(m clusterv1.Machine) bool { return h.On(&m) })
}

// Keeper writes one hook for one manager. It keeps the objects that it is given up to date with its own writes.
type Keeper struct {
	Hook
	Client client.Client
	Live   client.Reader
	// Events is needed only by Leave.
	Events events.EventRecorder
	// Owner is the hook's value, which tells this manager's from those of other shards.
	Owner string
}

// Add writes only over the version that it read, so as not to catch a Machine whose deletion has begun since.
func (k Keeper) Add(ctx context.Context, machine *clusterv1.Machine) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current := &clusterv1.Machine{}
		if err := k.Live.Get(ctx, client.ObjectKeyFromObject(machine), current); err != nil || !current.DeletionTimestamp.IsZero() || k.On(current) {
			return err
		}
		patch := client.MergeFromWithOptions(current.DeepCopy(), client.MergeFromWithOptimisticLock{})
		metav1.SetMetaDataAnnotation(&current.ObjectMeta, k.Annotation, k.Owner)
		if err := k.Client.Patch(ctx, current, patch); err != nil {
			return err
		}
		ctrl.LoggerFrom(ctx).Info("Added the pre-drain hook", "Machine", klog.KObj(machine), "hook", k.Annotation)
		return nil
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("putting the hook on Machine %s: %w", machine.Name, err)
	}
	return nil
}

// Remove lets a Machine go, and leaves its condition to say why.
func (k Keeper) Remove(ctx context.Context, machine *clusterv1.Machine) error {
	gone := map[string]*string{}
	for _, key := range append([]string{k.Annotation}, k.Notes...) {
		if metav1.HasAnnotation(machine.ObjectMeta, key) {
			gone[key] = nil
		}
	}
	if len(gone) == 0 {
		return nil
	}
	if err := k.Annotate(ctx, machine, gone); err != nil {
		return client.IgnoreNotFound(err)
	}
	// The CLI runs this too. It has no logger, and reports for itself.
	logr.FromContextOrDiscard(ctx).Info("Removed the pre-drain hook", "Machine", klog.KObj(machine), "hook", k.Annotation)
	return nil
}

// Clear removes all that was written on a Machine.
func (k Keeper) Clear(ctx context.Context, machine *clusterv1.Machine) error {
	if err := k.Remove(ctx, machine); err != nil {
		return err
	}
	return k.RemoveCondition(ctx, machine, k.MachineCondition)
}

// ClearAll leaves out the Machines that are paused, and carries on past an error.
func (k Keeper) ClearAll(ctx context.Context, machines []clusterv1.Machine) error {
	var errs []error
	for i := range machines {
		if !annotations.HasPaused(&machines[i]) {
			errs = append(errs, k.Clear(ctx, &machines[i]))
		}
	}
	return errors.Join(errs...)
}

// TurnOff removes every trace of the hook from a Cluster and its Machines.
func (k Keeper) TurnOff(ctx context.Context, cluster *clusterv1.Cluster, machines []clusterv1.Machine) error {
	return errors.Join(k.ClearAll(ctx, machines), k.RemoveCondition(ctx, cluster, k.ClusterCondition))
}

// FreeOrphans clears the Machines of a Cluster that the cache lacks. It may only be hiding another manager's Cluster.
func (k Keeper) FreeOrphans(ctx context.Context, cluster client.ObjectKey, machines []clusterv1.Machine) error {
	if !k.OnAny(machines) {
		return nil
	}
	if err := k.Live.Get(ctx, cluster, &clusterv1.Cluster{}); !apierrors.IsNotFound(err) {
		return err
	}
	return k.ClearAll(ctx, machines)
}

// Annotate sets annotations, and removes those whose value is nil. Of the Machine in memory it changes only those.
func (k Keeper) Annotate(ctx context.Context, machine *clusterv1.Machine, values map[string]*string) error {
	var patch struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.Annotations = values
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	stored := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: machine.Namespace, Name: machine.Name}}
	if err := k.Client.Patch(ctx, stored, client.RawPatch(types.MergePatchType, data)); err != nil {
		return fmt.Errorf("annotating Machine %s/%s: %w", machine.Namespace, machine.Name, err)
	}
	machine.Annotations = stored.Annotations
	return nil
}
