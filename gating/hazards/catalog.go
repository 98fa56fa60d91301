package hazards

import (
	"cmp"
	_ "embed"
	"errors"
	"slices"
	"strings"
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
	"github.com/lockkeeper-capi/lockkeeper/internal/stored"
)

// The hazards that code looks for, and the names under which a lack of evidence for the others is accepted.
const (
	etcdSkipsMinor        v1alpha1.HazardName = "etcd-skips-minor"
	webhookUnusable       v1alpha1.HazardName = "webhook-unusable"
	apiServiceUnavailable v1alpha1.HazardName = "apiservice-unavailable"
	certificateExpiring   v1alpha1.HazardName = "certificate-expiring"
	helmRemovedAPI        v1alpha1.HazardName = "helm-removed-api"
	dataOutdated          v1alpha1.HazardName = "data-outdated"

	templatesUnread v1alpha1.HazardName = "templates-unread"
	etcdUnread      v1alpha1.HazardName = "etcd-unread"
	nodesUnread     v1alpha1.HazardName = "nodes-unread"
)

var (
	//go:embed builtin.yaml
	builtinFile []byte
	//go:embed removals.yaml
	removalsFile []byte
)

// release is a Kubernetes version whose programs were probed, and the etcd that its kubeadm installs.
type release struct {
	Version string `json:"version"`
	Etcd    string `json:"etcd"`
}

// removal is a row of removals.yaml.
type removal struct {
	Since     v1alpha1.MinorVersion `json:"since"`
	Type      v1alpha1.SettingType  `json:"type"`
	Component string                `json:"component"`
	Name      string                `json:"name"`
	Value     string                `json:"value"`
}

func (r removal) hazard() v1alpha1.Hazard {
	kind := map[v1alpha1.SettingType]string{v1alpha1.SettingFlag: "flag", v1alpha1.SettingFeatureGate: "gate", v1alpha1.SettingAdmissionPlugin: "plugin"}[r.Type]
	return v1alpha1.Hazard{
		Name:  v1alpha1.HazardName(strings.ToLower(strings.Trim(strings.Join([]string{r.Component, kind, r.Name, r.Value}, "-"), "-"))),
		Since: r.Since, Setting: &v1alpha1.SettingHazard{Component: r.Component, Type: r.Type, Names: []string{r.Name}, Value: r.Value},
		Remedy: "Take it out of the template, or of the ClusterClass's patch or variable. That counts at once, even during a hold",
		Link:   "https://github.com/kubernetes/kubernetes/blob/master/CHANGELOG/CHANGELOG-" + string(r.Since) + ".md",
	}
}

// catalog is the hazards that one policy knows.
type catalog struct {
	hazards []v1alpha1.Hazard
	// releases are oldest first.
	releases []release
	accepted []v1alpha1.HazardName
}

// builtin is embedded, so only a bug can keep it from loading.
var builtin = sync.OnceValue(func() (c catalog) {
	var table struct {
		Releases []release `json:"releases"`
		Removals []removal `json:"removals"`
	}
	utilruntime.Must(errors.Join(yaml.UnmarshalStrict(builtinFile, &c.hazards), yaml.UnmarshalStrict(removalsFile, &table)))
	for _, r := range table.Removals {
		c.hazards = append(c.hazards, r.hazard())
	}
	c.releases = table.Releases
	return c
})

func catalogFor(settings v1alpha1.HazardsCheck) catalog {
	c := builtin()
	replaced := func(h v1alpha1.Hazard) bool {
		return slices.ContainsFunc(settings.Define, func(own v1alpha1.Hazard) bool { return own.Name == h.Name })
	}
	c.hazards, c.accepted = append(slices.DeleteFunc(slices.Clone(c.hazards), replaced), settings.Define...), settings.Accept
	return c
}

// Known reports whether a name is that of a hazard, built in or defined by the settings.
func Known(settings v1alpha1.HazardsCheck, name v1alpha1.HazardName) bool {
	coded := []v1alpha1.HazardName{
		etcdSkipsMinor, webhookUnusable, apiServiceUnavailable, certificateExpiring, helmRemovedAPI, dataOutdated, templatesUnread, etcdUnread, nodesUnread,
	}
	return slices.Contains(coded, name) || slices.ContainsFunc(catalogFor(settings).hazards, func(h v1alpha1.Hazard) bool { return h.Name == name })
}

// crosses reports whether going from one version to another reaches a minor version.
func crosses(from, to string, minor v1alpha1.MinorVersion) bool {
	return kubeversion.Compare(from, string(minor)) < 0 && kubeversion.Compare(to, string(minor)) >= 0
}

// defaultEtcd returns the etcd that kubeadm installs with a Kubernetes version. Later patches of that may install a later patch.
func (c catalog) defaultEtcd(kubernetes string) (etcd string) {
	for _, r := range c.releases {
		if kubeversion.Compare(kubeversion.Minor(r.Version), kubernetes) <= 0 {
			etcd = r.Etcd
		}
	}
	for _, h := range c.hazards {
		if h.Etcd != nil && !c.overruled(h) && kubeversion.Compare(string(h.Since), kubernetes) <= 0 && kubeversion.Compare(string(h.Etcd.Minor), etcd) > 0 {
			etcd = string(h.Etcd.Minor)
		}
	}
	return etcd
}

// overruled reports whether a namespace says which etcd comes with a version that a floor, or the built-in data, has an answer for.
func (c catalog) overruled(h v1alpha1.Hazard) bool {
	local := func(h v1alpha1.Hazard) bool { return strings.HasSuffix(string(h.Name), stored.LocalHazard) }
	covers := func(version string) bool {
		return kubeversion.Compare(string(h.Since), kubeversion.Minor(version)) <= 0
	}
	return local(h) && (covers(c.releases[len(c.releases)-1].Version) ||
		slices.ContainsFunc(c.hazards, func(other v1alpha1.Hazard) bool {
			return other.Etcd != nil && !local(other) && covers(string(other.Since))
		}))
}

// raise is the finding that a hazard is there.
func (c catalog) raise(name v1alpha1.HazardName, reason, object, message string) check.Finding {
	f := finding.Failed(reason, object, message, "")
	if i := slices.IndexFunc(c.hazards, func(h v1alpha1.Hazard) bool { return h.Name == name }); i >= 0 {
		if f.Remedy = c.hazards[i].Remedy; c.hazards[i].Link != "" {
			f.Remedy += ". See " + c.hazards[i].Link
		}
	}
	return under(name, f)
}

func under(name v1alpha1.HazardName, f check.Finding) check.Finding {
	f.Check = v1alpha1.CheckHazards + "/" + v1alpha1.CheckName(name)
	return f
}

func warning(f check.Finding) check.Finding { return finding.As(v1alpha1.ResultWarning, f) }

func (c catalog) judgeAge(target string) []check.Finding {
	newest := kubeversion.Minor(c.releases[len(c.releases)-1].Version)
	if kubeversion.Compare(kubeversion.Minor(target), newest) <= 0 {
		return nil
	}
	return finding.Only(warning(c.raise(dataOutdated, v1alpha1.ReasonHazardDataOutdated, "Kubernetes "+kubeversion.Minor(target),
		"what it removes is not known, since the built-in data ends at "+newest)))
}

// maxEach keeps one hazard from taking the room of the others in a ClusterGate.
const maxEach = 3

// conclude accepts what the policy names, and keeps the worst few findings of each hazard.
func (c catalog) conclude(findings []check.Finding) (kept []check.Finding) {
	slices.SortStableFunc(findings, func(a, b check.Finding) int {
		rank := func(f check.Finding) int {
			return slices.Index([]v1alpha1.CheckResult{v1alpha1.ResultFailed, v1alpha1.ResultUnknown, v1alpha1.ResultWaiting, v1alpha1.ResultWarning}, f.Result)
		}
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Message, b.Message))
	})
	counts := map[v1alpha1.CheckName]int{}
	for _, f := range slices.Compact(findings) {
		if slices.ContainsFunc(c.accepted, func(name v1alpha1.HazardName) bool { return under(name, f).Check == f.Check }) {
			f = warning(f)
			f.Reason, f.Remedy = v1alpha1.ReasonHazardAccepted, "None: the UpgradePolicy accepts it"
		}
		if counts[f.Check]++; counts[f.Check] <= maxEach {
			kept = append(kept, f)
		}
	}
	if len(kept) == 0 {
		return finding.Only(check.Passed(v1alpha1.ReasonNoKnownHazard, "no known hazard lies ahead"))
	}
	return kept
}
