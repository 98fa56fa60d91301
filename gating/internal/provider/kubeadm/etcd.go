package kubeadm

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/cluster-api/util"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/provider/etcdconn"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage/etcd"
)

// etcdConfig is spec.kubeadmConfigSpec.clusterConfiguration.etcd, as of v1beta2.
type etcdConfig struct {
	Local struct {
		ExtraArgs []etcdSetting `json:"extraArgs"`
		ExtraEnvs []etcdSetting `json:"extraEnvs"`
	} `json:"local"`
	External struct {
		Endpoints []string `json:"endpoints"`
	} `json:"external"`
}

type etcdSetting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func decodeEtcd(cp *check.ControlPlane) (etcdConfig, error) {
	var fields struct {
		Spec struct {
			KubeadmConfigSpec struct {
				ClusterConfiguration struct {
					Etcd etcdConfig `json:"etcd"`
				} `json:"clusterConfiguration"`
			} `json:"kubeadmConfigSpec"`
		} `json:"spec"`
	}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(cp.Object.Object, &fields)
	return fields.Spec.KubeadmConfigSpec.ClusterConfiguration.Etcd, err
}

// stackedQuota is what the members were started with.
func (c etcdConfig) stackedQuota() int64 {
	for _, setting := range slices.Concat(c.Local.ExtraArgs, c.Local.ExtraEnvs) {
		isQuota := setting.Name == "quota-backend-bytes" || setting.Name == "ETCD_QUOTA_BACKEND_BYTES"
		if quota, err := strconv.ParseInt(setting.Value, 10, 64); isQuota && err == nil && quota != 0 {
			return quota
		}
	}
	return storage.DefaultQuota
}

func checkEtcd(ctx context.Context, subject *check.Subject) []check.Finding {
	settings := subject.Policy.Checks.Datastore
	config, err := decodeEtcd(subject.ControlPlane)
	if err != nil {
		return finding.Only(check.Unobserved(subject.ControlPlane.Ref(), err))
	}
	facts := storage.EtcdFacts{Object: subject.ControlPlane.Ref(), Quota: settings.EtcdQuotaBytes, UsedPercent: settings.EtcdMaxUsedPercent}
	var endpoints []etcd.Endpoint
	switch {
	case len(config.External.Endpoints) > 0:
		endpoints, err = externalEndpoints(ctx, subject, config.External.Endpoints)
	case subject.Workload == nil:
		return nil
	default:
		facts.Stacked, facts.Quota = true, config.stackedQuota()
		endpoints, err = stackedEndpoints(ctx, subject)
	}
	if err != nil {
		return finding.Only(storage.UnusableCredentials(facts.Object, err))
	}
	if len(endpoints) == 0 {
		return finding.Only(finding.Lagging(finding.LongGrace, v1alpha1.ReasonEtcdMembersMismatch, facts.Object,
			"has no Machine with a Node, so no etcd member can be found", "Check the control plane Machines"))
	}
	ctx, cancel := subject.WithTimeout(ctx, storage.ProbeTimeout)
	defer cancel()
	facts.Reports = etcd.Probe(ctx, endpoints, etcdPrefix(subject.ControlPlane)+etcd.SystemNamespaceKey)
	return storage.JudgeEtcd(facts)
}

func stackedEndpoints(ctx context.Context, subject *check.Subject) ([]etcd.Endpoint, error) {
	config, err := etcdconn.StackedTLS(ctx, subject.Management, subject.Cluster)
	if err != nil {
		return nil, err
	}
	var endpoints []etcd.Endpoint
	for i := range subject.Machines {
		machine := &subject.Machines[i]
		if node := machine.Status.NodeRef.Name; node != "" && util.IsControlPlaneMachine(machine) {
			endpoints = append(endpoints, etcd.Endpoint{Name: node, TLS: config, Dial: etcdconn.PortForward(subject.Workload.Config, "etcd-"+node)})
		}
	}
	slices.SortFunc(endpoints, func(a, b etcd.Endpoint) int { return strings.Compare(a.Name, b.Name) })
	return endpoints, nil
}

func externalEndpoints(ctx context.Context, subject *check.Subject, urls []string) ([]etcd.Endpoint, error) {
	var config *tls.Config
	var endpoints []etcd.Endpoint
	for _, raw := range urls {
		u, err := url.Parse(raw)
		if err != nil || u.Hostname() == "" {
			return nil, errors.New("spec.kubeadmConfigSpec.clusterConfiguration.etcd.external.endpoints has an entry that is not a URL")
		}
		endpoint := etcd.Endpoint{Name: u.Host}
		if u.Port() == "" {
			endpoint.Name = net.JoinHostPort(u.Hostname(), "443")
		}
		if u.Scheme != "http" {
			if config == nil {
				if config, err = etcdconn.ExternalTLS(ctx, subject.Management, subject.Cluster); err != nil {
					return nil, err
				}
			}
			endpoint.TLS = config
		}
		endpoints = append(endpoints, endpoint)
	}
	return endpoints, nil
}

// EtcdOf implements provider.Snapshotter.
func (Provider) EtcdOf(ctx context.Context, subject *check.Subject) (source etcd.Source, _ error) {
	config, err := decodeEtcd(subject.ControlPlane)
	switch {
	case err != nil:
	case len(config.External.Endpoints) > 0:
		source.Endpoints, err = externalEndpoints(ctx, subject, config.External.Endpoints)
		// Other clusters may keep their data there too.
		source.Prefix = etcdPrefix(subject.ControlPlane)
	case subject.Workload == nil:
		err = errors.New("there is no connection to the cluster")
	default:
		source.Endpoints, err = stackedEndpoints(ctx, subject)
	}
	return source, err
}

// etcdPrefix is where the API server keeps its keys, and perhaps all that its certificate may read.
func etcdPrefix(cp *check.ControlPlane) (prefix string) {
	args, _, _ := unstructured.NestedSlice(cp.Object.Object, "spec", "kubeadmConfigSpec", "clusterConfiguration", "apiServer", "extraArgs")
	for _, arg := range args {
		var setting etcdSetting
		if fields, ok := arg.(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &setting) == nil && setting.Name == "etcd-prefix" {
			prefix = setting.Value
		}
	}
	return strings.TrimSuffix(cmp.Or(prefix, "/registry"), "/") + "/"
}

// StackedVersions asks each member of a stacked etcd for its version. There are none with an external etcd.
func StackedVersions(ctx context.Context, subject *check.Subject) (versions []string, _ error) {
	config, err := decodeEtcd(subject.ControlPlane)
	switch {
	case err != nil || len(config.External.Endpoints) > 0:
		return nil, err
	case subject.Policy.Checks.Datastore.Probe == v1alpha1.DatastoreProbeAPIServer:
		return nil, errors.New("checks.datastore.probe forbids asking its members")
	}
	endpoints, err := stackedEndpoints(ctx, subject)
	if err != nil {
		return nil, err
	}
	if len(endpoints) == 0 {
		return nil, errors.New("no control plane Machine has a Node")
	}
	ctx, cancel := subject.WithTimeout(ctx, storage.ProbeTimeout)
	defer cancel()
	for _, report := range etcd.Probe(ctx, endpoints, "/registry/"+etcd.SystemNamespaceKey) {
		if report.Status == nil {
			return nil, errors.New("member " + report.Endpoint + " does not tell its version")
		}
		versions = append(versions, report.Status.Version)
	}
	return versions, nil
}
