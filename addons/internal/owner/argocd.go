package owner

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// ApplicationKind is the API of an Argo CD Application.
func ApplicationKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application"}
}

const defaultMaxAge = 10 * time.Minute

// source is kept whole, since any of its fields can change what is rendered.
type source map[string]any

// sources is what an Application's spec has, and what its status was compared to.
type sources struct {
	Source      source
	Sources     []source
	Destination destination
	// SourceHydrator takes the place of both. Argo CD then compares the branch that it has rendered into.
	SourceHydrator *struct {
		SyncSource struct{ Path, TargetBranch string }
	}
}

type destination struct{ Server, Name, Namespace string }

type application struct {
	Spec      sources
	Operation json.RawMessage
	Status    struct {
		ReconciledAt   time.Time
		Conditions     []struct{ Type string }
		Health         struct{ Status string }
		OperationState struct{ Phase string }
		Sync           struct {
			Status, Revision string
			Revisions        []string
			ComparedTo       sources
		}
		Resources []struct {
			Group, Version, Kind, Namespace, Name string
			Hook, RequiresPruning                 bool
		}
	}
}

// Application reports on one. ref's destination has had its variables replaced.
func Application(object *unstructured.Unstructured, ref v1alpha1.ArgoCDReference, cluster Cluster, now time.Time) (report Report, _ error) {
	var app application
	if err := decode(object, &app); err != nil {
		return report, err
	}
	if !app.Spec.Destination.is(cluster, ref.Destination) {
		return report, mismatch("its spec.destination is not this Cluster")
	}
	sync := app.Status.Sync
	report.Behind, report.Failed = app.behind(ref.MaxAge.Or(defaultMaxAge), now)
	compared, revisions := sync.ComparedTo.Sources, sync.Revisions
	if len(compared) == 0 {
		compared, revisions = []source{sync.ComparedTo.Source}, []string{sync.Revision}
	}
	// These were JSON a moment ago.
	inputs, _ := json.Marshal(compared)
	report.Change, report.Inputs = strings.Join(revisions, ","), fmt.Sprintf("%.12x", sha256.Sum256(inputs))
	var versions []string
	for i, s := range compared[:min(len(compared), len(revisions))] {
		if chart, _ := s["chart"].(string); chart != "" && chart == cmp.Or(ref.Chart, chart) {
			versions = append(versions, revisions[i])
		}
	}
	// A revision is the one that was compared, and so the one that runs only while the two agree.
	if len(versions) == 1 && sync.Status == "Synced" {
		report.Version = versions[0]
	}
	for _, r := range app.Status.Resources {
		if !r.Hook && !r.RequiresPruning {
			report.Objects = append(report.Objects, release.Object{GVK: schema.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}, Namespace: r.Namespace, Name: r.Name})
		}
	}
	return report, nil
}

func (d destination) is(cluster Cluster, named string) bool {
	switch {
	case named != "":
		return d.Name == named || d.Server == named
	case !cluster.Remote:
		return d.Name == "in-cluster" || d.Server == "https://kubernetes.default.svc"
	}
	server, err := url.Parse(d.Server)
	return d.Name == cluster.Name || err == nil && strings.EqualFold(net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")), cluster.Endpoint)
}

// sameAs leaves out the half of a destination that Argo CD infers from the other.
func (s sources) sameAs(compared sources) bool {
	d, c := s.Destination, compared.Destination
	sameDestination := d.Namespace == c.Namespace && cmp.Or(d.Name, c.Name) == c.Name && cmp.Or(d.Server, c.Server) == c.Server
	if h := s.SourceHydrator; h != nil {
		return sameDestination && compared.Source["path"] == h.SyncSource.Path && compared.Source["targetRevision"] == h.SyncSource.TargetBranch
	}
	if len(s.Sources) > 0 {
		return sameDestination && equality.Semantic.DeepEqual(s.Sources, compared.Sources)
	}
	return sameDestination && equality.Semantic.DeepEqual(s.Source, compared.Source)
}

// behind has no generation to go by, since an Application's status raises that too.
func (a application) behind(maxAge time.Duration, now time.Time) (why string, failed bool) {
	status := a.Status
	broken := slices.IndexFunc(status.Conditions, func(c struct{ Type string }) bool { return strings.HasSuffix(c.Type, "Error") })
	switch phase := status.OperationState.Phase; {
	case !a.Spec.sameAs(status.Sync.ComparedTo):
		return "Argo CD has yet to compare its latest spec", false
	case now.Sub(status.ReconciledAt) > maxAge:
		return fmt.Sprintf("Argo CD has not looked at it for over %s", maxAge), false
	case broken >= 0:
		return "it has the condition " + status.Conditions[broken].Type, true
	case len(a.Operation) > 0 || phase == "Running" || phase == "Terminating":
		return "a sync is under way", false
	case phase == "Failed" || phase == "Error":
		// It can be Synced and Healthy although a hook of that sync has failed.
		return "its last sync has failed", true
	case status.Sync.Status != "Synced":
		return "it is not Synced", false
	case status.Health.Status != "Healthy":
		return "its health is " + cmp.Or(status.Health.Status, "not known"), status.Health.Status == "Degraded"
	default:
		return "", false
	}
}
