package worker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/fault"
)

// script does what its words say, and returns what they gave.
var script = Kind[string, []string]{Name: "script", Run: func(ctx context.Context, env Env, words string) (out []string, err error) {
	for word := range strings.FieldsSeq(words) {
		switch word {
		case "environment":
			out = append(out, os.Environ()...)
		case "get":
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, env.Cluster.Host+"/api", nil)
			response, err := env.Cluster.Transport.RoundTrip(request)
			if err != nil {
				return nil, err
			}
			body, _ := io.ReadAll(response.Body)
			out = append(out, string(body))
			_ = response.Body.Close()
		case "commit":
			err = env.Commit()
		case "grow":
			for held := [][]byte{}; ; {
				held = append(held, bytes.Repeat([]byte{1}, 8<<20))
			}
		case "swell":
			held := bytes.Repeat([]byte{1}, UsualBytes+16<<20)
			for until := time.Now().Add(20 * time.Second); niceness() != yieldingNice && time.Now().Before(until); {
				time.Sleep(watchEvery)
			}
			runtime.KeepAlive(held)
		case "niceness":
			out = append(out, strconv.Itoa(niceness()))
		case "spin":
			for ctx.Err() == nil { //nolint:revive // It only uses CPU time.
			}
		case "flood":
			out = make([]string, 2<<20)
		case "panic":
			panic("hunter2")
		case "fail":
			err = fault.Newf("Refused", "no")
		}
	}
	return out, err
}}

// niceness is that of the calling thread. The system call gives it as 20 less the value.
func niceness() int {
	priority, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
	return 20 - priority
}

func TestMain(m *testing.M) {
	ServeIfWorker(script)
	m.Run()
}

func newPool(t *testing.T, containerBytes int64) *Pool {
	pool := NewPool(Limits{MemoryBytes: 512 << 20, CPU: time.Minute}, containerBytes)
	t.Cleanup(pool.Close)
	return pool
}

func TestJobThatPassesALimitEndsAlone(t *testing.T) {
	g, pool := NewWithT(t), newPool(t, 0)
	for words, tc := range map[string]struct {
		limits Limits
		want   string
	}{
		"grow":  {Limits{MemoryBytes: 128 << 20}, "limit of 128 MiB of memory"},
		"spin":  {Limits{CPU: 200 * time.Millisecond}, "limit of 200ms of CPU time"},
		"flood": {Limits{}, "a million values"},
		"panic": {Limits{}, "ended abruptly (exit status 2)"},
	} {
		g.Expect(script.Do(t.Context(), pool, Job{Limits: tc.limits}, words)).Error().To(MatchError(ContainSubstring(tc.want)))
		g.Expect(script.Do(t.Context(), pool, Job{}, "fail")).Error().To(Equal(&fault.Error{Reason: "Refused", Message: "no"}))
	}
}

func TestHeavyJobYieldsAndTheNextDoesNot(t *testing.T) {
	g, pool := NewWithT(t), newPool(t, 0)
	usual := strconv.Itoa(niceness())
	g.Expect(script.Do(t.Context(), pool, Job{}, "niceness swell niceness")).To(Equal([]string{usual, strconv.Itoa(yieldingNice)}))
	g.Expect(script.Do(t.Context(), pool, Job{}, "niceness")).To(Equal([]string{usual}))
}

func TestLargestJobIsKilledBeforeTheContainerIs(t *testing.T) {
	NewWithT(t).Expect(script.Do(t.Context(), newPool(t, 256<<20), Job{}, "grow")).Error().To(MatchError(ContainSubstring("container's limit of 256 MiB")))
}

func TestWorkerHasNoCredentialsAndUsesTheLatest(t *testing.T) {
	t.Setenv("TOKEN", "hunter2")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.URL.Path+" "+r.Header.Get("Authorization")) //nolint:gosec // No browser reads it.
	}))
	defer server.Close()
	var asked atomic.Int32
	out, err := script.Do(t.Context(), newPool(t, 0), Job{Cluster: func() *rest.Config {
		return &rest.Config{Host: server.URL + "/prefix", BearerToken: []string{"old", "new"}[asked.Add(1)-1]}
	}}, "get get environment")
	NewWithT(t).Expect(out, err).To(And(ContainElements("/prefix/api Bearer old", "/prefix/api Bearer new"), Not(ContainElement(ContainSubstring("hunter2")))))
}

func TestCancelledJobIsKilledUnlessItHasCommitted(t *testing.T) {
	g, pool := NewWithT(t), newPool(t, 0)
	run := func(words string) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		// Its first request cancels it.
		_, err := script.Do(ctx, pool, Job{Cluster: func() *rest.Config {
			cancel()
			return &rest.Config{Transport: answering{}}
		}}, words)
		return err
	}
	g.Expect(errors.Is(run("get spin"), context.Canceled)).To(BeTrue())
	g.Expect(run("get commit")).NotTo(Succeed())
	g.Expect(run("commit get get")).To(Succeed())
}

type answering struct{}

func (answering) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}
