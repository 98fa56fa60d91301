package hazards

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

const (
	apiServer, controllerManager, scheduler = "kube-apiserver", "kube-controller-manager", "kube-scheduler"
	kubelet, kubeadm, etcd                  = "kubelet", "kubeadm", "etcd"

	kubeadmControlPlane = "KubeadmControlPlane"
	clusterConfig       = "/kubeadmConfigSpec/clusterConfiguration"
	etcdTagPath         = clusterConfig + "/etcd/local/imageTag"
	// topologyManager is the field manager under which Cluster API applies a ClusterClass.
	topologyManager = "capi-topology"
)

// place is where in its spec a kind lists a component's settings.
type place struct {
	path, component string
	kind            v1alpha1.SettingType
}

func flags(path, component string) place { return place{path, component, v1alpha1.SettingFlag} }

// places are by kind. A template has those of the kind that it makes.
var places = map[string][]place{
	kubeadmControlPlane: {
		flags(clusterConfig+"/apiServer/extraArgs", apiServer), flags(clusterConfig+"/controllerManager/extraArgs", controllerManager),
		flags(clusterConfig+"/scheduler/extraArgs", scheduler), flags(clusterConfig+"/etcd/local/extraArgs", etcd),
		{clusterConfig + "/featureGates", kubeadm, v1alpha1.SettingFeatureGate},
		flags("/kubeadmConfigSpec/initConfiguration/nodeRegistration/kubeletExtraArgs", kubelet),
		flags("/kubeadmConfigSpec/joinConfiguration/nodeRegistration/kubeletExtraArgs", kubelet),
	},
	"KubeadmConfig": {flags("/joinConfiguration/nodeRegistration/kubeletExtraArgs", kubelet)},
	"KamajiControlPlane": {
		flags("/apiServer/extraArgs", apiServer), flags("/controllerManager/extraArgs", controllerManager), flags("/scheduler/extraArgs", scheduler),
		{"/admissionControllers", apiServer, v1alpha1.SettingAdmissionPlugin},
	},
	"RKE2ControlPlane": {
		flags("/serverConfig/kubeAPIServer/extraArgs", apiServer), flags("/serverConfig/kubeControllerManager/extraArgs", controllerManager),
		flags("/serverConfig/kubeScheduler/extraArgs", scheduler), flags("/agentConfig/kubelet/extraArgs", kubelet),
	},
	"RKE2Config": {flags("/agentConfig/kubelet/extraArgs", kubelet)},
	"KThreesControlPlane": {
		flags("/kthreesConfigSpec/serverConfig/kubeAPIServerArg", apiServer), flags("/kthreesConfigSpec/serverConfig/kubeControllerManagerArgs", controllerManager),
		flags("/kthreesConfigSpec/serverConfig/kubeSchedulerArgs", scheduler), flags("/kthreesConfigSpec/agentConfig/kubeletArgs", kubelet),
	},
	"KThreesConfig": {flags("/agentConfig/kubeletArgs", kubelet)},
}

func fieldsOf(path string) []string { return strings.Split(path, "/")[1:] }

// arg is a name without dashes, and its value.
type arg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// UnmarshalJSON also reads "--name=value".
func (a *arg) UnmarshalJSON(data []byte) error {
	type fields arg
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*fields)(a))
	}
	a.Name, a.Value, _ = strings.Cut(strings.TrimLeft(text, "-"), "=")
	return nil
}

// argsAt reads a list, or the map that v1beta1 and kubeadm's feature gates have.
func argsAt(spec map[string]any, path string) (args []arg, _ error) {
	value, _, _ := unstructured.NestedFieldNoCopy(spec, fieldsOf(path)...)
	if byName, isMap := value.(map[string]any); isMap {
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			args = append(args, arg{name, fmt.Sprint(byName[name])})
		}
		return args, nil
	}
	if data, err := json.Marshal(value); err != nil || json.Unmarshal(data, &args) != nil {
		return nil, fmt.Errorf("spec%s is not a list of settings", strings.ReplaceAll(path, "/", "."))
	}
	return args, nil
}

// configuration is what a group's Machines get at one step.
type configuration struct {
	version  string
	settings []setting
	// etcdTag is etcd's pinned image tag, if there is one.
	etcdTag string
	// exact is false if an external patch may change any of that.
	exact bool
}

func (c *configuration) read(spec map[string]any, at []place, keep func(place, arg) bool) error {
	for _, p := range at {
		args, err := argsAt(spec, p.path)
		if err != nil {
			return err
		}
		for _, a := range args {
			if keep(p, a) {
				c.settings = append(c.settings, settingsOf(p, a)...)
			}
		}
	}
	if tag, _, _ := unstructured.NestedString(spec, fieldsOf(etcdTagPath)...); c.etcdTag == "" && keep(place{path: etcdTagPath}, arg{}) {
		c.etcdTag = tag
	}
	return nil
}

// configurations returns one for each step, or none for a kind whose settings are not known.
func (g group) configurations(ctx context.Context) (steps []configuration, err error) {
	kind := g.bootstrap.Kind
	if g.controlPlane {
		kind = g.live.GetKind()
	}
	at := places[strings.TrimSuffix(kind, "Template")]
	if at == nil {
		return nil, nil
	}
	paths := []string{etcdTagPath}
	for _, p := range at {
		paths = append(paths, p.path)
	}
	for _, version := range g.steps {
		c := configuration{version: version, exact: true}
		if g.holder != nil {
			desired, err := g.source.render(ctx, g.config, g.holder(version), paths...)
			if c.exact = desired.Exact; err == nil {
				err = c.read(desired.Fields, at, func(place, arg) bool { return true })
			}
			if err != nil {
				return nil, err
			}
		}
		// Of what is there now, a ClusterClass replaces all that Cluster API put there.
		stays := g.holder == nil || !c.exact
		if g.live == nil && stays {
			if g.live, err = g.source.get(ctx, g.bootstrap); err != nil {
				return nil, err
			}
		}
		if g.live != nil {
			if err := c.read(specOf(g.live), at, func(p place, a arg) bool { return stays || setByOthers(g.live, p.path, a.Name) }); err != nil {
				return nil, err
			}
		}
		steps = append(steps, c)
	}
	return steps, nil
}

// currentSettings returns those that the group's Machines are given now.
func (g group) currentSettings(ctx context.Context) (_ []setting, err error) {
	if g.live == nil {
		if g.live, err = g.source.get(ctx, g.bootstrap); err != nil {
			return nil, err
		}
	}
	var c configuration
	err = c.read(specOf(g.live), places[strings.TrimSuffix(g.live.GetKind(), "Template")], func(place, arg) bool { return true })
	return c.settings, err
}

func specOf(object *unstructured.Unstructured) map[string]any {
	path := []string{"spec"}
	if strings.HasSuffix(object.GetKind(), "Template") {
		path = []string{"spec", "template", "spec"}
	}
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	spec, _ := value.(map[string]any)
	return spec
}

// setByOthers reports whether someone other than Cluster API owns an entry of a list or map, or all of it.
func setByOthers(object *unstructured.Unstructured, path, name string) bool {
	for _, entry := range object.GetManagedFields() {
		var owned map[string]any
		if entry.Manager == topologyManager || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil {
			continue
		}
		parts, found, _ := unstructured.NestedMap(owned, fieldsOf(strings.ReplaceAll("/spec"+path, "/", "/f:"))...)
		namesIt := func(key string) bool { return key == "f:"+name || strings.Contains(key, `"name":"`+name+`"`) }
		if found && (len(parts) == 0 || slices.ContainsFunc(slices.Collect(maps.Keys(parts)), namesIt)) {
			return true
		}
	}
	return false
}
