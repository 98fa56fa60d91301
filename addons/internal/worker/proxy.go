package worker

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/lockkeeper-capi/lockkeeper/internal/bounded"
)

const (
	// requestTimeout bounds each request, since Helm passes no context. It leaves room for slow admission webhooks.
	requestTimeout = time.Minute
	// slowRequest is how long a job may wait for its cluster before similar jobs stop waiting for it.
	slowRequest = 2 * time.Second
)

// proxy streams requests to a cluster, with the credentials of one config.
type proxy struct {
	config *rest.Config
	http.Handler
}

// forward sends a job's request on. It carries the values of the job's context, by which the transport knows the leader's lease.
func (r *run) forward(w http.ResponseWriter, request *http.Request) {
	to, err := r.currentProxy()
	if err != nil {
		refuse(w, request, err)
		return
	}
	ctx, cancel := context.WithTimeout(bounded.Relayed(context.WithoutCancel(r.ctx)), requestTimeout)
	defer cancel()
	defer context.AfterFunc(request.Context(), cancel)()
	defer time.AfterFunc(slowRequest, r.turn.standAside).Stop()
	to.ServeHTTP(w, request.WithContext(ctx))
}

func (r *run) currentProxy() (*proxy, error) {
	if r.job.Cluster == nil {
		return nil, errors.New("this job has no cluster")
	}
	config := r.job.Cluster()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.proxy != nil && r.proxy.config == config {
		return r.proxy, nil
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	r.proxy = &proxy{config: config, Handler: &httputil.ReverseProxy{
		Transport: transport, ErrorHandler: refuse, BufferPool: &buffers, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(server)
			request.Out.Header.Del("User-Agent")
			if request.Out.Body != nil {
				request.Out.Body = inPieces{request.Out.Body}
			}
		},
	}}
	return r.proxy, nil
}

// buffers spares each of a chart's hundreds of requests a new one.
var buffers = bufferPool{sync.Pool{New: func() any { return new(buffer) }}}

type (
	bufferPool struct{ pool sync.Pool }
	buffer     [32 << 10]byte
)

func (b *bufferPool) Get() []byte     { return b.pool.Get().(*buffer)[:] }
func (b *bufferPool) Put(used []byte) { b.pool.Put((*buffer)(used)) }

// refuse answers as an API server would, so that the job's client reports the cause.
func refuse(w http.ResponseWriter, _ *http.Request, cause error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadGateway)
	// A worker that cannot be told has gone.
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: http.StatusBadGateway, Message: cause.Error(),
	})
}

// inPieces keeps frames small. A connection holds on to a buffer the size of the largest that it has ever sent.
type inPieces struct{ io.ReadCloser }

func (p inPieces) Read(into []byte) (int, error) {
	const piece = 16 << 10
	return p.ReadCloser.Read(into[:min(len(into), piece)])
}
