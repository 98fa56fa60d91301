package sandbox

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/process"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox/servers"
)

// LockkeeperNamespace has the leader election Lease of a Lockkeeper that serves every namespace.
const LockkeeperNamespace = "lockkeeper-system"

// ShardLabel on a namespace names the shard that serves it.
const ShardLabel = "sandbox.lockkeeper.test/shard"

// LockkeeperOptions configure an installation of Lockkeeper. The zero value is one replica for every namespace.
type LockkeeperOptions struct {
	// Namespace limits the manager, its ExtensionConfig and its admission webhooks to one namespace, which must exist.
	Namespace string
	// Shard limits them to the namespaces whose ShardLabel has this value. The release gets a namespace of its own.
	Shard string
	// Replicas is the number of processes. With more than one they elect a leader.
	Replicas int
	// Programs, if set, has for each replica a program to run in place of the manager as it is built.
	Programs []string
	// ClientCA makes the hook port demand a certificate from the sandbox's CA. Cluster API and Post have one.
	ClientCA bool
	// Values are further values for the chart, as YAML.
	Values string
	// Args are further flags. They override the sandbox's own.
	Args []string
}

// Lockkeeper is an installation: processes with the chart's ServiceAccount, RBAC, webhooks and arguments, registered with Cluster API.
type Lockkeeper struct {
	// Name names the release, the ExtensionConfig and the webhook configurations.
	Name string
	// Role names the ServiceAccount that the replicas run as, and its ClusterRole, from which a test may take a right.
	Role string
	// Replicas can be killed, stopped and started one by one.
	Replicas []*Manager
	// Hooks stands where the Service would: it spreads Cluster API's calls over the replicas that are running.
	Hooks servers.Proxy
	// CertDir has the replicas' serving certificate.
	CertDir string
	// LeaseNamespace has the leader election Lease.
	LeaseNamespace string

	sandbox    *Sandbox
	options    LockkeeperOptions
	admission  servers.Proxy
	registered []client.Object
	rendered   []*unstructured.Unstructured
}

// StartLockkeeper builds the manager if it is out of date, runs it, and waits until Cluster API has discovered it.
func (s *Sandbox) StartLockkeeper(ctx context.Context, options LockkeeperOptions) (*Lockkeeper, error) {
	l := &Lockkeeper{Name: "lockkeeper", LeaseNamespace: cmp.Or(options.Namespace, LockkeeperNamespace), sandbox: s, options: options}
	if options.Namespace != "" {
		l.Name += "-" + options.Namespace
	}
	if options.Shard != "" {
		l.Name += "-" + options.Shard
		l.LeaseNamespace = l.Name
	}
	l.CertDir = filepath.Join(s.Dir, l.Name, "certs")
	s.OnStop(l.halt)
	s.progress("starting Lockkeeper")
	for _, step := range []func(context.Context) error{l.render, l.authorize, l.prepare, l.startAll, l.register} {
		if err := step(ctx); err != nil {
			s.keepLogsOf(err)
			return nil, errors.Join(fmt.Errorf("starting Lockkeeper: %w", err), l.Uninstall(context.WithoutCancel(ctx)))
		}
	}
	return l, nil
}

// Start runs every replica that is not running, with further flags that last until it ends.
func (l *Lockkeeper) Start(ctx context.Context, args ...string) error {
	return l.each(func(m *Manager) error { return m.Start(ctx, args...) })
}

// Stop sends SIGTERM to every replica, and fails unless each then exits with status 0.
func (l *Lockkeeper) Stop() error { return l.each((*Manager).Stop) }

// Kill sends SIGKILL to every replica. Cluster API still calls the extension, and gets no answer.
func (l *Lockkeeper) Kill() {
	for _, m := range l.Replicas {
		m.Kill()
	}
}

// RotateCertificate replaces the serving certificate on disk with a new one from the same CA, and returns it.
func (l *Lockkeeper) RotateCertificate() (*x509.Certificate, error) {
	pair, err := l.sandbox.CA.WriteServing(l.CertDir, "lockkeeper")
	return pair.Certificate, err
}

// Uninstall removes the registrations and bindings, and kills the replicas. The CRDs and their objects stay.
func (l *Lockkeeper) Uninstall(ctx context.Context) error {
	var errs []error
	for _, obj := range l.registered {
		errs = append(errs, client.IgnoreNotFound(l.sandbox.Client.Delete(ctx, obj)))
	}
	l.registered = nil
	l.halt()
	return errors.Join(errs...)
}

func (l *Lockkeeper) halt() {
	l.Kill()
	l.Hooks.Cut()
	l.admission.Cut()
}

func (l *Lockkeeper) startAll(ctx context.Context) error { return l.Start(ctx) }

func (l *Lockkeeper) each(f func(*Manager) error) error {
	errs := make([]error, len(l.Replicas))
	var running sync.WaitGroup
	for i, m := range l.Replicas {
		running.Go(func() { errs[i] = f(m) })
	}
	running.Wait()
	return errors.Join(errs...)
}

func (l *Lockkeeper) create(ctx context.Context, objects ...client.Object) error {
	for _, obj := range objects {
		if err := l.sandbox.Client.Create(ctx, obj); err != nil {
			return err
		}
		l.registered = append(l.registered, obj)
	}
	return nil
}

func (l *Lockkeeper) namespaces() *metav1.LabelSelector {
	if l.options.Shard != "" {
		return &metav1.LabelSelector{MatchLabels: map[string]string{ShardLabel: l.options.Shard}}
	}
	if l.options.Namespace == "" {
		return &metav1.LabelSelector{}
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: l.options.Namespace}}
}

func (l *Lockkeeper) render(context.Context) error {
	if err := l.sandbox.Ports.Reserve(&l.Hooks.Port, &l.admission.Port); err != nil {
		return err
	}
	namespaces, err := json.Marshal(l.namespaces())
	if err != nil {
		return err
	}
	clientCA := ""
	if l.options.ClientCA {
		clientCA = "on-disk"
	}
	l.rendered, err = RenderChart(l.Name, l.LeaseNamespace, fmt.Sprintf(`
crds: {install: false}
certificates: {source: secret, secretName: on-disk, caBundle: %q}
clientCertificates: {caSecretName: %q}
admission: {url: "https://%s"}
extensionConfig: {namespaceSelector: %s}
%s
`, l.sandbox.CA.CertPEM, clientCA, l.admission.Port.Address(), namespaces, l.options.Values))
	return err
}

// createRendered creates the chart's objects of some kinds.
func (l *Lockkeeper) createRendered(ctx context.Context, kinds ...string) error {
	for _, obj := range l.rendered {
		if !slices.Contains(kinds, obj.GetKind()) {
			continue
		}
		if err := l.create(ctx, obj); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lockkeeper) authorize(ctx context.Context) error {
	if err := l.sandbox.EnsureNamespace(ctx, l.LeaseNamespace); err != nil {
		return err
	}
	return l.createRendered(ctx, "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")
}

func (l *Lockkeeper) podSpec() (corev1.PodSpec, error) {
	i := slices.IndexFunc(l.rendered, func(obj *unstructured.Unstructured) bool { return obj.GetKind() == "Deployment" })
	if i < 0 {
		return corev1.PodSpec{}, errors.New("the chart has no Deployment")
	}
	var deployment appsv1.Deployment
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(l.rendered[i].Object, &deployment)
	return deployment.Spec.Template.Spec, err
}

func (l *Lockkeeper) prepare(ctx context.Context) error {
	s, dir := l.sandbox, filepath.Dir(l.CertDir)
	program, err := ManagerProgram()
	if err != nil {
		return err
	}
	pod, err := l.podSpec()
	if err != nil {
		return err
	}
	l.Role = pod.ServiceAccountName
	if _, err := l.RotateCertificate(); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(l.CertDir, "client-ca.crt"), s.CA.CertPEM, 0o600); err != nil {
		return err
	}
	kubeconfig, err := s.serviceAccountKubeconfig(ctx, dir, l.LeaseNamespace, l.Role)
	if err != nil {
		return err
	}
	var hookPorts, admissionPorts []process.Port
	for i := range max(1, l.options.Replicas) {
		if l.options.Programs != nil {
			program = l.options.Programs[i]
		}
		m, err := s.newManager(program, filepath.Join(dir, fmt.Sprintf("manager-%d.log", i)), l.CertDir, kubeconfig)
		if err != nil {
			return err
		}
		var admission process.Port
		if err := s.Ports.Reserve(&admission); err != nil {
			return err
		}
		// The later of two flags wins, so the chart's stand except where they name a port or a path.
		m.args = slices.Concat(containerArgs(pod.Containers[0], l.LeaseNamespace), m.args, l.args(admission))
		l.Replicas = append(l.Replicas, m)
		hookPorts, admissionPorts = append(hookPorts, m.WebhookPort), append(admissionPorts, admission)
	}
	l.Hooks.Switch(hookPorts...)
	l.admission.Switch(admissionPorts...)
	return errors.Join(l.Hooks.Restore(), l.admission.Restore())
}

func (l *Lockkeeper) args(admission process.Port) []string {
	args := []string{"--webhook-host=" + process.Loopback, "--admission-port=" + admission.String(), "--namespace=" + l.options.Namespace}
	if l.options.Replicas <= 1 {
		// A lone replica does without, so that after a kill it need not wait out its own Lease.
		args = append(args, "--leader-elect=false")
	}
	return append(args, l.options.Args...)
}

func (l *Lockkeeper) register(ctx context.Context) error {
	s := l.sandbox
	if err := l.createRendered(ctx, "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"); err != nil {
		return err
	}
	config := &runtimev1.ExtensionConfig{
		ObjectMeta: metav1.ObjectMeta{Name: l.Name},
		Spec: runtimev1.ExtensionConfigSpec{
			ClientConfig:      runtimev1.ClientConfig{URL: l.URL(), CABundle: s.CA.CertPEM},
			NamespaceSelector: l.namespaces(),
		},
	}
	if err := l.create(ctx, config); err != nil || s.options.NoControllers {
		return err
	}
	return Wait(ctx, "Cluster API to discover "+l.Name, func(ctx context.Context) error {
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(config), config); err != nil {
			return err
		}
		return conditionTrue(config.Status.Conditions, runtimev1.ExtensionConfigDiscoveredCondition, config.Generation)
	})
}
