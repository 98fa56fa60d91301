package source

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/helm/chartfile"
	"github.com/lockkeeper-capi/lockkeeper/test/charts"
)

// busyParser keeps each large archive waiting, as a worker does that has other jobs.
type busyParser struct {
	inProcess
	waiting atomic.Int32
	free    chan struct{}
}

func (p *busyParser) CheckChart(ctx context.Context, data []byte) (chartfile.Metadata, error) {
	if len(data) > smallBytes {
		p.waiting.Add(1)
		<-p.free
	}
	return p.inProcess.CheckChart(ctx, data)
}

func TestLargeDownloadsTakeTurns(t *testing.T) {
	g, parser := NewWithT(t), &busyParser{free: make(chan struct{})}
	f, noise := must(New(Options{Parser: parser})), make([]byte, 2*smallBytes)
	must(rand.Read(noise))
	var fetches sync.WaitGroup
	var fetched atomic.Int32
	const each = 3
	// start asks a new repository for so many large charts.
	start := func(namespace string) fixture {
		server := newRepository(t)
		for i := range each {
			version := fmt.Sprint("2.0.", i)
			server.put("app", version, pack(charts.New("app", version, charts.WithFile("noise", noise))))
			fetches.Go(func() {
				if _, err := f.Fetch(t.Context(), server.ref(version), Credentials{Namespace: namespace}); err == nil {
					fetched.Add(1)
				}
			})
		}
		return server
	}
	settlesAt := func(n int) {
		g.Eventually(parser.waiting.Load, "30s").Should(BeNumerically(">=", n))
		g.Consistently(parser.waiting.Load, "300ms").Should(BeEquivalentTo(n))
	}

	server := start("greedy")
	settlesAt(largePerHost)
	start("greedy")
	start("greedy")
	settlesAt(largePerNamespace)
	start("one")
	start("another")
	settlesAt(largeAtOnce)
	g.Expect(f.Fetch(t.Context(), server.ref("1.0.0"), Credentials{Namespace: "greedy"})).Error().NotTo(HaveOccurred(), "a small one waits for none")

	close(parser.free)
	fetches.Wait()
	g.Expect(fetched.Load()).To(BeEquivalentTo(5 * each))
	g.Expect(f.large.running).To(BeEmpty())
}
