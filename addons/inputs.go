package addons

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/external"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/fault"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/source"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/values"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=secrets;configmaps,verbs=get;list;watch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=*,verbs=get

// wanted is what an addon should run on one cluster.
type wanted struct {
	entry  *candidate
	chart  source.Ref
	values *values.Values
	// These are the digests that a revision is marked with. retry is empty without the annotation.
	config, attempt, retry string
}

// retries reports whether the retry annotation has changed since a revision was marked.
func (w *wanted) retries(mark release.Mark) bool { return w.retry != "" && w.retry != mark.Retry }

// want works out the chart and values of a version entry, for a Kubernetes version.
func (e *Engine) want(ctx context.Context, cluster *Cluster, addon *v1alpha1.HelmAddon, entry *candidate, kubernetes string) (*wanted, *problem) {
	layers, fault := e.layers(ctx, cluster, addon, entry, kubernetes)
	if fault != nil {
		return nil, fault
	}
	composed, err := values.Compose(layers...)
	if err != nil {
		return nil, problemOf(err, v1alpha1.ReasonInvalidValues, nil)
	}
	w := &wanted{entry: entry, values: composed, chart: chartRef(addon, entry)}
	w.config = withPatches(addon, digest(w.chart.Repository, w.chart.Name, w.chart.Version, w.chart.Digest, composed.Digest(), addon.Spec.CRDs))
	w.attempt = digest(w.config, addon.Spec, addon.Annotations[v1alpha1.RetryAnnotation])
	if annotation := addon.Annotations[v1alpha1.RetryAnnotation]; annotation != "" {
		w.retry = digest(annotation)
	}
	return w, nil
}

// withPatches leaves the digest of an addon without patches as earlier releases have stored it.
func withPatches(addon *v1alpha1.HelmAddon, unpatched string) string {
	if len(addon.Spec.Patches) == 0 {
		return unpatched
	}
	return digest(unpatched, addon.Spec.Patches)
}

func chartRef(addon *v1alpha1.HelmAddon, entry *candidate) source.Ref {
	chart := addon.Spec.Chart
	return source.Ref{Repository: chart.Repository, Name: chart.Name, PlainHTTP: chart.PlainHTTP, Version: entry.Version, Digest: entry.Digest}
}

// digest is short enough for a label.
func digest(parts ...any) string {
	hash := sha256.New()
	// Every part is plain data, which always encodes.
	_ = json.NewEncoder(hash).Encode(parts)
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// layers returns the sources of values from lowest to highest precedence.
func (e *Engine) layers(ctx context.Context, cluster *Cluster, addon *v1alpha1.HelmAddon, entry *candidate, kubernetes string) ([]values.Layer, *problem) {
	var layers []values.Layer
	if inline := addon.Spec.Values; inline != nil {
		layers = append(layers, values.Layer{Name: "spec.values", Data: inline.Raw})
	}
	if entry.Values != nil {
		layers = append(layers, values.Layer{Name: fmt.Sprintf("spec.versions[%d].values", entry.index), Data: entry.Values.Raw})
	}
	if addon.Spec.ValuesTemplate != "" {
		data, err := e.templateData(ctx, cluster, kubernetes)
		if err != nil {
			return nil, problemf(v1alpha1.ReasonObservationFailed, "spec.valuesTemplate: %v", err)
		}
		rendered, err := e.helm.RenderTemplate(ctx, e.caller(cluster, addon), addon.Spec.ValuesTemplate, data)
		if _, invalid := errors.AsType[*fault.Error](err); invalid {
			return nil, problemf(v1alpha1.ReasonInvalidValues, "spec.%v", err)
		} else if err != nil {
			return nil, problemOf(fmt.Errorf("spec.valuesTemplate could not be rendered: %w", err), v1alpha1.ReasonObservationFailed, nil)
		}
		layers = append(layers, values.Layer{Name: "the output of spec.valuesTemplate", Data: rendered})
	}
	for i, ref := range addon.Spec.ValuesFrom {
		key := client.ObjectKey{Namespace: addon.Namespace, Name: ref.NameFor(cluster.Object.Name)}
		dataKey := cmp.Or(ref.Key, "values.yaml")
		name := fmt.Sprintf("spec.valuesFrom[%d] (%s %s, key %s)", i, ref.Kind, key, dataKey)
		data, err := e.readValues(ctx, cluster, ref.Kind, key)
		content, found := data[dataKey]
		switch {
		case client.IgnoreNotFound(err) != nil:
			return nil, problemf(v1alpha1.ReasonObservationFailed, "%s: %v", name, err)
		case found:
			layers = append(layers, values.Layer{Name: name, Data: content, TargetPath: ref.TargetPath, Secret: ref.Kind == v1alpha1.ValuesFromSecret})
		case ref.Optional:
		case err != nil:
			return nil, problemf(v1alpha1.ReasonInvalidValues, "%s: the %s does not exist", name, ref.Kind)
		default:
			return nil, problemf(v1alpha1.ReasonInvalidValues, "%s: the %s has no such key", name, ref.Kind)
		}
	}
	return e.withClusterValues(ctx, cluster, addon, layers)
}

// withClusterValues adds what a FleetAddon lets the Cluster's own namespace set.
func (e *Engine) withClusterValues(ctx context.Context, cluster *Cluster, addon *v1alpha1.HelmAddon, layers []values.Layer) ([]values.Layer, *problem) {
	own := addon.Origin.ClusterValues
	if own == nil {
		return layers, nil
	}
	key := client.ObjectKey{Namespace: cluster.Object.Namespace, Name: own.ConfigMap.For(cluster.Object.Namespace, cluster.Object.Name)}
	name := fmt.Sprintf("spec.clusterValues (ConfigMap %s, key values.yaml)", key)
	data, err := e.readValues(ctx, cluster, v1alpha1.ValuesFromConfigMap, key)
	switch content, found := data["values.yaml"]; {
	case err != nil && client.IgnoreNotFound(err) == nil:
		return layers, nil
	case err != nil:
		return nil, problemf(v1alpha1.ReasonObservationFailed, "%s: %v", name, err)
	case !found:
		return nil, problemf(v1alpha1.ReasonInvalidValues, "%s: the ConfigMap has no such key", name)
	default:
		return append(layers, values.Layer{Name: name, Data: content, Only: own.Paths}), nil
	}
}

func (e *Engine) readSecret(ctx context.Context, key client.ObjectKey) (map[string][]byte, error) {
	var secret corev1.Secret
	err := e.management.Get(ctx, key, &secret)
	return secret.Data, err
}

func (e *Engine) readValues(ctx context.Context, cluster *Cluster, kind v1alpha1.ValuesKind, key client.ObjectKey) (_ map[string][]byte, err error) {
	configMap := &corev1.ConfigMap{}
	switch {
	case kind == v1alpha1.ValuesFromSecret:
		return e.readSecret(ctx, key)
	case cluster.Preview != nil && key.Namespace == cluster.Object.Namespace && cluster.Preview.ConfigMaps[key.Name] != nil:
		configMap = cluster.Preview.ConfigMaps[key.Name]
	default:
		err = e.management.Get(ctx, key, configMap)
	}
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for name, value := range configMap.Data {
		data[name] = []byte(value)
	}
	return data, err
}

func (e *Engine) templateData(ctx context.Context, cluster *Cluster, kubernetes string) (values.TemplateData, error) {
	data := values.TemplateData{KubernetesVersion: kubernetes, Variables: map[string]any{}}
	typed := cluster.Object.DeepCopy()
	typed.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("Cluster"))
	var err error
	if data.Cluster, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err != nil {
		return data, err
	}
	for _, variable := range typed.Spec.Topology.Variables {
		var value any
		if err := utiljson.Unmarshal(variable.Value.Raw, &value); err != nil {
			return data, fmt.Errorf("the Cluster's variable %s is not JSON", variable.Name)
		}
		data.Variables[variable.Name] = value
	}
	if cluster.ControlPlane != nil {
		data.ControlPlane = cluster.ControlPlane.Object
	}
	if ref := typed.Spec.InfrastructureRef; ref.IsDefined() {
		infrastructure, err := external.GetObjectFromContractVersionedRef(ctx, e.management, ref, typed.Namespace)
		if err != nil {
			return data, err
		}
		data.InfraCluster = infrastructure.Object
	}
	return data, nil
}

// publicValues returns the values that the addon would have without its Secrets.
func (e *Engine) publicValues(ctx context.Context, cluster *Cluster, addon *v1alpha1.HelmAddon, entry *candidate, kubernetes string) (*values.Values, *problem) {
	public := addon.DeepCopy()
	public.Spec.ValuesFrom = slices.DeleteFunc(public.Spec.ValuesFrom, func(ref v1alpha1.ValuesReference) bool {
		return ref.Kind == v1alpha1.ValuesFromSecret
	})
	want, fault := e.want(ctx, cluster, public, entry, kubernetes)
	if fault != nil {
		return nil, fault
	}
	return want.values, nil
}
