package controller

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/progress"
)

func TestReadinessSchedule(t *testing.T) {
	r := newRig(t)
	s, o, now := &schedule{interval: time.Hour, entries: map[client.ObjectKey]*scheduled{}}, &r.objects, r.clock()
	o.Cluster.Annotations, o.Cluster.Spec.Topology.Version, o.Cluster.Status.Initialization.ControlPlaneInitialized = nil, v31, new(true)
	consult := func() *v1alpha1.NextMinor { return s.consult(o, progress.Of(o), nil, now) }
	begin := func(after time.Duration) (*scheduled, context.Context) {
		ctx, stop := context.WithCancel(r.ctx)
		now = now.Add(after)
		kept, _ := s.begin(r.key(), stop, now)
		return kept, ctx
	}
	end := func(kept *scheduled) {
		kept.answer = &v1alpha1.NextMinor{FromVersion: v31}
		s.end(r.key(), kept, now.Add(time.Hour))
	}

	r.Expect(consult()).To(BeNil())
	kept, _ := begin(5 * time.Second)
	end(kept)
	r.Expect(consult()).NotTo(BeNil())
	kept, _ = begin(30 * time.Minute)
	r.Expect(kept).To(BeNil(), "nothing has changed")
	kept, _ = begin(30 * time.Minute)
	r.Expect(kept.answer).NotTo(BeNil(), "the next try goes on from it")

	r.addAddon("cni", beforeStep)
	consult()
	end(kept)
	kept, ctx := begin(5 * time.Second)
	r.Expect(kept).NotTo(BeNil(), "an input changed during the last try")

	o.Cluster.Spec.Topology.Version = v32
	r.Expect(consult()).To(BeNil())
	r.Expect(ctx.Err()).To(HaveOccurred(), "an upgrade ends the try")
	end(kept)
	r.Expect(s.entries).To(BeEmpty())
}
