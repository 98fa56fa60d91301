package hazards

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	kubeadmprovider "github.com/lockkeeper-capi/lockkeeper/gating/internal/provider/kubeadm"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
)

// checkEtcd is for kubeadm's stacked etcd, the one whose version comes with the step and can be chosen.
func (r *run) checkEtcd(ctx context.Context, steps []configuration) []check.Finding {
	if r.ControlPlane.Object.GetKind() != kubeadmControlPlane {
		return nil
	}
	live := configuration{version: r.Request.FromVersion}
	_ = live.read(specOf(r.ControlPlane.Object), nil, func(place, arg) bool { return true }) // with no places it cannot fail
	if !slices.ContainsFunc(steps, func(step configuration) bool {
		return kubeversion.Minor(r.etcdOf(step)) != kubeversion.Minor(r.etcdOf(live))
	}) {
		return nil
	}
	members, err := kubeadmprovider.StackedVersions(ctx, r.Subject)
	if err != nil {
		return r.unread(etcdUnread, "the versions of the etcd of "+r.ControlPlane.Ref(), err)
	}
	if len(members) == 0 {
		return nil
	}
	return r.judgeEtcd(r.ControlPlane.Ref(), slices.MinFunc(members, kubeversion.Compare), steps)
}

func (c catalog) etcdOf(step configuration) string {
	return cmp.Or(step.etcdTag, c.defaultEtcd(step.version))
}

// judgeEtcd follows etcd through the steps, from the version of its oldest member.
func (c catalog) judgeEtcd(object, oldest string, steps []configuration) []check.Finding {
	findings := c.refusedSettings(object, steps, func(step configuration, h v1alpha1.Hazard, _ setting) (string, bool) {
		since := kubeversion.Minor(c.defaultEtcd(string(h.Since)))
		return since, h.Setting.Component == etcd && crosses(oldest, c.etcdOf(step), v1alpha1.MinorVersion(since))
	})
	// assumed means that before is kubeadm's default, which a later patch of Kubernetes may have raised.
	before, assumed := oldest, false
	for _, step := range steps {
		from, errFrom := kubeversion.Parse(before)
		to, errTo := kubeversion.Parse(c.etcdOf(step))
		if errFrom != nil || errTo != nil {
			return append(findings, warning(c.raise(etcdSkipsMinor, v1alpha1.ReasonEtcdSkipsMinor, object, "etcd's image tag is no version, so its upgrade cannot be judged")))
		}
		route := fmt.Sprintf("the step to %s takes etcd from %d.%d.%d to %d.%d", step.version, from.Major, from.Minor, from.Patch, to.Major, to.Minor)
		if to.Major != from.Major || to.Minor < from.Minor || to.Minor > from.Minor+1 {
			findings = append(findings, step.doubted(c.raise(etcdSkipsMinor, v1alpha1.ReasonEtcdSkipsMinor, object, route+", and it can only go to the next minor version")))
		}
		for _, h := range c.hazards {
			if h.Etcd == nil || !crosses(before, to.String(), h.Etcd.Minor) || kubeversion.Compare(before, h.Etcd.Floor) >= 0 {
				continue
			}
			f := step.doubted(c.raise(h.Name, v1alpha1.ReasonEtcdTooOld, object, route+", and every member must run "+h.Etcd.Floor+" or later first"))
			if assumed {
				f = warning(f)
				f.Message = "if the step before installs kubeadm's usual etcd, " + f.Message
			}
			findings = append(findings, f)
		}
		before, assumed = c.etcdOf(step), step.etcdTag == ""
	}
	return findings
}
