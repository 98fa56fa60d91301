package chaos

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/test/sandbox"
)

// call is what the observer needs of any hook's request.
type call struct {
	Hook    v1alpha1.Hook                `json:"-"`
	Cluster metav1.PartialObjectMetadata `json:"cluster"`
	From    string                       `json:"fromKubernetesVersion"`
	To      string                       `json:"toKubernetesVersion"`
	Version string                       `json:"kubernetesVersion"`
	Steps   []hooks.UpgradeStepInfo      `json:"controlPlaneUpgrades"`
}

// startTap stands between Cluster API and Lockkeeper, where it sees every answer before Cluster API can act on it.
func (r *rig) startTap() (url string, err error) {
	pair, err := r.CA.Issue("tap")
	if err != nil {
		return "", err
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		answer, err := r.relay(request)
		if err != nil {
			// Cluster API should see what it would see without the tap: a broken connection.
			panic(http.ErrAbortHandler)
		}
		_, _ = w.Write(answer) //nolint:gosec // It is JSON for Cluster API, which may just have been killed.
	}))
	server.TLS, server.Config.ErrorLog = r.CA.ClientTLS(pair), log.New(io.Discard, "", 0)
	server.StartTLS()
	r.OnStop(server.Close)
	return server.URL, nil
}

func (r *rig) relay(request *http.Request) ([]byte, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	var c call
	if err := json.Unmarshal(body, &c); err != nil {
		return nil, err
	}
	for _, hook := range append(v1alpha1.UpgradeHooks(), v1alpha1.BeforeClusterCreate, v1alpha1.BeforeClusterDelete) {
		if sandbox.HookPath(hook) == request.URL.Path {
			c.Hook = hook
		}
	}
	life := r.lifeOf(c)
	if life != nil {
		life.asked(c)
	}

	forward, err := http.NewRequestWithContext(request.Context(), http.MethodPost, r.lockkeeper.URL()+request.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// A new connection for each call takes the replicas in turn, and meets a rotated certificate.
	response, err := (&http.Transport{TLSClientConfig: r.issuer.Load().ClientTLS(), DisableKeepAlives: true}).RoundTrip(forward)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil || c.Hook == "" {
		return body, err
	}
	answeredAt := time.Now()

	var answer hooks.CommonRetryResponse
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, err
	}
	r.search(c.Cluster.Namespace, "an answer to "+string(c.Hook), body)
	r.violated(HoldsSayWhy, c.Cluster.Namespace, judgeAnswer(c.Hook, answer)...)
	if answer.RetryAfterSeconds != 0 {
		r.count(func(report *Report) { report.Holds++ })
		if life == nil {
			return body, nil
		}
		life.held(c, answer.Message)
		if !life.lane.BrokenGate {
			return body, nil
		}
		answer.RetryAfterSeconds, answer.Message = 0, ""
	}
	if life != nil && answer.Status == hooks.ResponseStatusSuccess {
		life.passed(c, answeredAt)
	}
	return json.Marshal(answer)
}
