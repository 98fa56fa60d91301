package ownership

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/announcer"
	"github.com/lockkeeper-capi/lockkeeper/internal/metrics"
	"github.com/lockkeeper-capi/lockkeeper/internal/paged"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
)

const (
	// retries follow a first answer that is not ready.
	retries       = 2
	answerTimeout = 3 * time.Second
	directTimeout = 1500 * time.Millisecond
	lookupTimeout = 2 * time.Second
)

// Observer observes clusters' endpoints, and remembers enough to see change. The zero value is ready for use.
type Observer struct {
	// Metrics, if set, is told of each holder that is seen.
	Metrics *metrics.Recorder

	mu       sync.Mutex
	clusters map[client.ObjectKey]*memory
}

// Input is what an observation starts from.
type Input struct {
	// Cluster has a valid control plane endpoint.
	Cluster  *clusterv1.Cluster
	Machines []clusterv1.Machine
	// Stated is the type that the policy states, if any.
	Stated v1alpha1.EndpointType
	// Management is uncached.
	Management client.Reader
	// Config has the cluster's credentials. If it is nil they are read from the kubeconfig Secret.
	Config *rest.Config
	// NotBefore discounts earlier renewals of a Lease.
	NotBefore time.Time
	// Routine means that no deletion depends on this observation. Any renewal since the previous one then counts.
	Routine bool
}

// observation is one call of Observe.
type observation struct {
	Input
	Facts
	memory *memory
	dialer *Dialer
	// unresolved means that VIP has only the endpoint's name.
	unresolved bool
	// usual is how long the endpoint took to answer over a new connection. A member is as far away.
	usual time.Duration
}

// Observe gathers the facts. It takes as long as the next renewal of the Lease, if there is one and none was just seen.
func (o *Observer) Observe(ctx context.Context, in Input) *Facts {
	current := &observation{Input: in, memory: o.memoryOf(in.Cluster)}
	current.memory.Lock()
	defer current.memory.Unlock()
	began := time.Now()
	current.Unread = current.gather(ctx)
	for i := range current.Answers {
		answer := &current.Answers[i]
		answer.Node, answer.Stranger = identify(answer.Certificate, current.Members)
	}
	current.memory.remember(&current.Facts, time.Now())
	o.Metrics.VIPHolder(in.Cluster, current.holderName(), began)
	facts := current.Facts
	return &facts
}

// Forget drops what is remembered of a Cluster.
func (o *Observer) Forget(cluster client.ObjectKey) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.clusters, cluster)
}

func (o *Observer) memoryOf(cluster *clusterv1.Cluster) *memory {
	o.mu.Lock()
	defer o.mu.Unlock()
	key := client.ObjectKeyFromObject(cluster)
	if m := o.clusters[key]; m != nil && m.uid == cluster.UID {
		return m
	}
	if o.clusters == nil {
		o.clusters = map[client.ObjectKey]*memory{}
	}
	o.clusters[key] = &memory{uid: cluster.UID}
	return o.clusters[key]
}

func (o *observation) gather(ctx context.Context) (unread *Unread) {
	host := endpointHost(o.Cluster)
	o.Endpoint = net.JoinHostPort(host, strconv.Itoa(int(o.Cluster.Spec.ControlPlaneEndpoint.Port)))
	o.Type = o.Stated
	if o.dialer, unread = NewDialer(ctx, o.Management, o.Cluster, o.Config); unread != nil {
		return unread
	}
	o.sample(ctx)
	if o.Stated == v1alpha1.EndpointLoadBalancer {
		o.sampleUntilReady(ctx)
		return nil
	}
	o.VIP, o.unresolved = resolve(ctx, host)
	if unread := o.readMachines(ctx); unread != nil {
		return unread
	}
	// Behind a balancer the first connection may have gone to a server that is stopping.
	o.sampleUntilReady(ctx)
	if !o.Answer().Ready {
		o.askMembers(ctx)
		return nil
	}
	return o.gatherInside(ctx)
}

// gatherInside reads what only a working API server can tell.
func (o *observation) gatherInside(ctx context.Context) (unread *Unread) {
	connection, err := o.dialer.Connect(o.Endpoint)
	if err != nil {
		return &Unread{check.Ref("Cluster", o.Cluster.Namespace, o.Cluster.Name), err}
	}
	defer connection.Close()
	if o.Stated != v1alpha1.EndpointService {
		if unread := o.readNodes(ctx, connection); unread != nil {
			return unread
		}
	}
	source, unread := o.detect(ctx, connection)
	if unread != nil {
		return unread
	}
	if m := o.find(func(m *Member) bool { return m.unjudged != "" }); m != nil && o.Type == "" {
		o.Type, o.Unjudged = EndpointUnjudged, m.Name()+": "+m.unjudged
		return nil
	}
	if !o.OnMembers() {
		return o.readService(ctx)
	}

	parallel.Do(func() { o.askMembers(ctx) }, func() {
		if source != nil {
			o.Record, unread = o.watchLease(ctx, *source)
		}
	})
	if unread != nil {
		return unread
	}
	if unread := o.matchHolder(ctx, connection); unread != nil {
		return unread
	}
	// It takes three answers to show two nodes taking turns.
	o.sample(ctx)
	if !o.Answer().silent {
		o.sample(ctx)
	}
	return nil
}

func (o *observation) sample(ctx context.Context) {
	began := time.Now()
	answer := o.dialer.ask(ctx, o.Endpoint, answerTimeout+o.usual)
	if answer.Ready && o.usual == 0 {
		o.usual = time.Since(began)
	}
	// An answer that the caller's deadline cut short is dropped, unless there is no other.
	if ctx.Err() == nil || len(o.Answers) == 0 {
		o.Answers = append(o.Answers, answer)
	}
}

// sampleUntilReady does not retry after a timeout, since a second one would outlast the check.
func (o *observation) sampleUntilReady(ctx context.Context) {
	for i := 0; i < retries && !o.Answer().Ready && !o.Answer().silent; i++ {
		o.sample(ctx)
	}
}

func resolve(ctx context.Context, host string) (vip announcer.Address, failed bool) {
	if _, err := netip.ParseAddr(host); err == nil {
		return announcer.Address{host}, false
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	return append(announcer.Address{host}, addresses...), err != nil
}

var errUnresolved = errors.New("it does not resolve, so it is not known whether the nodes announce its address; " +
	"if only a proxy can resolve it, set checks.vip.endpointType")

// detect settles whether the members announce the address, and returns kube-vip's Lease if it has one.
func (o *observation) detect(ctx context.Context, connection *Connection) (*leaseSource, *Unread) {
	source := &leaseSource{announcer: "kube-vip", key: announcer.DefaultLease()}
	source.get = func(ctx context.Context) (*coordinationv1.Lease, error) {
		return connection.Leases.Leases(source.key.Namespace).Get(ctx, source.key.Name, metav1.GetOptions{})
	}
	kubeVIP := o.kubeVIP()
	switch {
	case o.Stated != "":
	case kubeVIP != nil && kubeVIP.Announces(o.VIP):
		o.Type = v1alpha1.EndpointKubeVIP
	case o.find(runsKeepalived) != nil:
		o.Type = v1alpha1.EndpointKeepalived
	// The endpoint may answer all the same: through a proxy, or after a second lookup.
	case o.unresolved && o.find(hasAnnouncer) != nil:
		return nil, &Unread{"DNS name " + o.VIP.String(), errUnresolved}
	case kubeVIP == nil:
		// kube-vip may run outside Kubernetes, or its mirror Pods may be missing.
		if _, err := source.get(ctx); err == nil {
			o.Type = v1alpha1.EndpointKubeVIP
		} else if !apierrors.IsNotFound(err) {
			return nil, &Unread{check.Ref("Lease", source.key.Namespace, source.key.Name), err}
		}
	}
	if !o.OnMembers() {
		return nil, nil
	}

	o.Exclusive = true
	o.Balanced = o.find(o.balances) != nil
	if o.Type == v1alpha1.EndpointKeepalived {
		return nil, nil
	}
	if kubeVIP != nil {
		o.Exclusive, source.key, source.period = kubeVIP.Elected, kubeVIP.Lease, kubeVIP.RetryPeriod
	}
	if source.key.Name == "" {
		return nil, nil
	}
	return source, nil
}

func runsKeepalived(m *Member) bool {
	configured := m.Keepalived != nil && (m.Keepalived.Announces || m.Keepalived.TooLarge)
	return configured || m.KeepalivedReport != Unknown
}

func hasAnnouncer(m *Member) bool { return m.KubeVIP != nil || m.Keepalived != nil }

// balances reports whether a member spreads the endpoint's connections over all API servers.
func (f *Facts) balances(m *Member) bool {
	byKubeVIP := m.KubeVIP != nil && m.KubeVIP.Balances
	byKeepalived := m.Keepalived != nil && m.Keepalived.Balances
	return f.behindProxy(m) || byKubeVIP || byKeepalived
}

// kubeVIP returns the settings that stand for the cluster, whose members may differ during a rollout:
// those of the member that answered, else of any that announces the address, else of any.
func (o *observation) kubeVIP() *announcer.KubeVIP {
	answering, _ := identify(o.Answer().Certificate, o.Members)
	for _, fits := range []func(*Member) bool{
		func(m *Member) bool { return m.Node == answering && m.KubeVIP.Announces(o.VIP) },
		func(m *Member) bool { return m.KubeVIP.Announces(o.VIP) },
		func(*Member) bool { return true },
	} {
		if m := o.find(func(m *Member) bool { return m.KubeVIP != nil && fits(m) }); m != nil {
			return m.KubeVIP
		}
	}
	return nil
}

// matchHolder finds the Node that the record names. The whole cluster is listed only if no member fits.
func (o *observation) matchHolder(ctx context.Context, connection *Connection) *Unread {
	if o.Record == nil || len(o.Record.Holders) == 0 {
		return nil
	}
	var names []named
	for _, m := range o.Members {
		if !m.NodeGone {
			names = append(names, named{m.Node, m.Hostnames})
		}
	}
	for _, node := range matchName(o.Record.Holders[0], names) {
		o.Record.Matches = append(o.Record.Matches, Node{node, o.Member(node).NodeReady})
	}
	if len(o.Record.Matches) > 0 {
		return nil
	}
	var nodes []corev1.Node
	err := paged.Follow(func(limit int64, token string) (string, error) {
		page, err := connection.Core.Nodes().List(ctx, metav1.ListOptions{Limit: limit, Continue: token})
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			if node := &page.Items[i]; len(matchNodes(o.Record.Holders[0], page.Items[i:i+1])) > 0 {
				nodes = append(nodes, *node)
			}
		}
		return page.Continue, nil
	})
	if err != nil {
		return &Unread{"Nodes", err}
	}
	o.Record.Matches = matchNodes(o.Record.Holders[0], nodes)
	return nil
}

// askMembers asks each member's API server at an address of its own.
func (o *observation) askMembers(ctx context.Context) {
	var questions []func()
	now, silent := time.Now(), map[string]time.Time{}
	answers := make([][]Answer, len(o.Members))
	for i, m := range o.Members {
		answers[i] = make([]Answer, len(m.apiAddresses))
		for j, address := range m.apiAddresses {
			if at := o.memory.silent[address]; now.Sub(at) < silentRouteRetry {
				answers[i][j], silent[address] = silence(), at
				continue
			}
			questions = append(questions, func() { answers[i][j] = o.dialer.ask(ctx, address, directTimeout+o.usual) })
		}
	}
	parallel.Do(questions...)
	for i := range o.Members {
		m := &o.Members[i]
		for j, answer := range answers[i] {
			address := m.apiAddresses[j]
			if _, known := silent[address]; !known && answer.Certificate == nil && answer.silent {
				silent[address] = now
			}
			// A stale address may have passed to another node.
			if c := answer.Certificate; c != nil && c.perNode && !c.names(m.Node) {
				continue
			}
			if m.Route == "" {
				m.Direct = &answer
				if answer.Certificate != nil {
					m.Route = address
				}
			}
		}
	}
	// Where some members can be reached, a silent one is down or slow, and worth asking again.
	if slices.ContainsFunc(o.Members, func(m Member) bool { return m.Route != "" }) {
		silent = nil
	}
	o.memory.silent = silent
}
