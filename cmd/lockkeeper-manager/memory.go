package main

import (
	"context"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// containerMemory is GOMEMLIMIT, which the chart sets to the container's limit. It is zero if there is none.
func containerMemory() int64 {
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 {
		return limit
	}
	return 0
}

// paceCollector keeps a large fleet's heap from doubling between two collections, unless GOGC is set. That heap is
// mostly connections and caches, which are never garbage.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	wait.UntilWithContext(ctx, func(context.Context) {
		const room, leastPercent, usualPercent = 128 << 20, 40, 100
		metrics.Read(live)
		debug.SetGCPercent(int(min(max(100*room/(live[0].Value.Uint64()+1), leastPercent), usualPercent))) //nolint:gosec // It is 100 at most.
	}, 5*time.Second)
}
