// Package addonorder has what gating decides and addons carries out, since neither imports the other.
package addonorder

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

// Order says what may happen to one addon now.
type Order struct {
	Addon *v1alpha1.HelmAddon
	// Follows is the Kubernetes version to choose a chart version for. Empty means the API server's own.
	Follows v1alpha1.AddonStep
	// Stay keeps the chart version that runs, as long as it fits, even if a higher one fits too.
	Stay bool
	// Resume goes on with a higher version that a revision began to apply, rather than going back to the one that ran.
	Resume bool
	// Frozen defers edits and version changes until the addon's stage. A missing or failed release is still applied.
	Frozen bool
	// Rationed defers edits until the Cluster has a fleet slot. A new Kubernetes minor version is still followed.
	Rationed bool
	// Bar, if set, defers any change to a sound release, its uninstall included, for want of permission.
	Bar *Bar
	// Remove uninstalls the release.
	Remove bool
	// Revision is the revision on record, which is reported while Helm's storage cannot be read.
	Revision int64
	// Proven is on record for an observed addon: the last change to it that was seen ready.
	Proven string
	// SuspectedSince is on record too, if a change since then may have made a Node sick.
	SuspectedSince *metav1.Time
	// Due means that the active request waits for this addon.
	Due bool
}

// Bar is what keeps a change to an addon from beginning.
type Bar struct {
	// Findings are those that hold, worst first.
	Findings []v1alpha1.CheckStatus
	// Install means that even a release that does not exist waits.
	Install bool
}

// Timing is when an order lets a change to a sound release be applied.
type Timing int

// The timings.
const (
	Now Timing = iota
	// AtStage waits for the addon's stage, or for the upgrade to end.
	AtStage
	// InTurn waits for a fleet slot.
	InTurn
	// WhenPermitted waits for an approval, a window, or the end of a freeze or a halt.
	WhenPermitted
)

// TimingOf reads an order.
func TimingOf(o Order) Timing {
	switch {
	case o.Frozen:
		return AtStage
	case o.Bar != nil:
		return WhenPermitted
	case o.Rationed:
		return InTurn
	default:
		return Now
	}
}
