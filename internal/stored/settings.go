package stored

import (
	"cmp"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

const defaultEtcdMaxUsedPercent = 90

// DefaultFailoverTimeout is that of the Machine guard.
const DefaultFailoverTimeout = time.Minute

// LocalHazard ends the name of a hazard that a namespace defines under a floor which enforces that check.
const LocalHazard = ".local"

// Settings returns the UpgradePolicy's spec with the floors' checks and actions added, and its own checks tightened.
// A setting that could blind a check which a floor enforces, such as a list of things to ignore,
// is the floor's to give.
func (o *Objects) Settings() v1alpha1.UpgradePolicySpec {
	spec := o.Policy.Spec
	floors := o.Floors()
	if len(floors) == 0 {
		return spec
	}
	c := &spec.Checks
	if enforcing := o.FloorsEnforcing(v1alpha1.CheckVIP); len(enforcing) > 0 {
		c.VIP = stricterVIP(c.VIP, enforcing)
	}
	for _, floor := range o.FloorsEnforcing(v1alpha1.CheckDatastore) {
		c.Datastore = stricterDatastore(c.Datastore, floor.Spec.Require.Checks.Datastore)
	}
	for i, floor := range o.FloorsEnforcing(v1alpha1.CheckDisruptionBudgets) {
		c.DisruptionBudgets.Ignore = agreed(c.DisruptionBudgets.Ignore, floor.Spec.Require.Checks.DisruptionBudgets.Ignore, i == 0)
	}
	for i, floor := range o.FloorsEnforcing(v1alpha1.CheckHazards) {
		c.Hazards.Accept = agreed(c.Hazards.Accept, floor.Spec.Require.Checks.Hazards.Accept, i == 0)
		if i == 0 {
			// Under its own name a namespace's hazard could take the place of a built-in one.
			c.Hazards.Define = slices.Clone(c.Hazards.Define)
			for n := range c.Hazards.Define {
				c.Hazards.Define[n].Name += LocalHazard
			}
		}
	}
	for _, floor := range floors {
		required := floor.Spec.Require
		c.Hazards.Define = slices.Concat(c.Hazards.Define, required.Checks.Hazards.Define)
		origin := v1alpha1.PolicyOrigin{FleetPolicy: floor.Name, ReferencesFrom: required.ReferencesFrom}
		for _, custom := range required.Checks.Custom {
			custom.Origin = origin
			c.Custom = append(slices.Clip(c.Custom), custom)
		}
		for _, action := range required.Actions {
			action.Origin = origin
			spec.Actions = append(slices.Clip(spec.Actions), action)
		}
		for _, notice := range required.Notices {
			notice.Origin = origin
			spec.Notices = append(slices.Clip(spec.Notices), notice)
		}
	}
	return spec
}

// agreed returns the first floor's exceptions, less those that a later floor does not make.
func agreed[T comparable](sofar, floor []T, first bool) []T {
	if first {
		return floor
	}
	return slices.DeleteFunc(slices.Clone(sofar), func(item T) bool { return !slices.Contains(floor, item) })
}

// stricterVIP satisfies every floor, whatever their order.
func stricterVIP(own v1alpha1.VIPCheck, floors []*v1alpha1.FleetPolicy) v1alpha1.VIPCheck {
	own.Mode, own.EndpointType = v1alpha1.ModeEnforce, agreedEndpointType(floors)
	guarded := false
	for _, policy := range floors {
		floor := policy.Spec.Require.Checks.VIP
		if !floor.GuardMachines {
			continue
		}
		if !guarded || floor.ReleaseAfter.Or(math.MaxInt64) > own.ReleaseAfter.Or(math.MaxInt64) {
			own.ReleaseAfter = floor.ReleaseAfter
		}
		if !guarded || floor.FailoverTimeout.Or(DefaultFailoverTimeout) > own.FailoverTimeout.Or(DefaultFailoverTimeout) {
			own.FailoverTimeout = floor.FailoverTimeout
		}
		guarded, own.GuardMachines, own.LeaseHandover = true, true, own.LeaseHandover || floor.LeaseHandover
	}
	return own
}

// agreedEndpointType prefers a type whose holder is looked for to one whose holder is not. It is empty, and so left to
// be detected, if the floors disagree beyond that.
func agreedEndpointType(floors []*v1alpha1.FleetPolicy) v1alpha1.EndpointType {
	onMachines, others := sets.New[v1alpha1.EndpointType](), sets.New[v1alpha1.EndpointType]()
	for _, policy := range floors {
		switch floor := policy.Spec.Require.Checks.VIP; {
		case floor.EndpointType == v1alpha1.EndpointKubeVIP, floor.EndpointType == v1alpha1.EndpointKeepalived:
			onMachines.Insert(floor.EndpointType)
		case floor.EndpointType != "", floor.GuardMachines:
			others.Insert(floor.EndpointType)
		}
	}
	stated := onMachines
	if stated.Len() == 0 {
		stated = others
	}
	if stated.Len() != 1 {
		return ""
	}
	return stated.UnsortedList()[0]
}

func stricterDatastore(own, floor v1alpha1.DatastoreCheck) v1alpha1.DatastoreCheck {
	own.Mode = v1alpha1.ModeEnforce
	probes := []v1alpha1.DatastoreProbe{v1alpha1.DatastoreProbeAPIServer, v1alpha1.DatastoreProbeAuto, v1alpha1.DatastoreProbeDirect}
	// A namespace that says nothing of a setting leaves it to the floor, even if that is laxer than the default.
	if required := cmp.Or(floor.Probe, v1alpha1.DatastoreProbeAuto); slices.Index(probes, required) > slices.Index(probes, own.Probe) {
		own.Probe = required
	}
	own.EtcdMaxUsedPercent = leastSet(own.EtcdMaxUsedPercent, cmp.Or(floor.EtcdMaxUsedPercent, defaultEtcdMaxUsedPercent))
	own.EtcdQuotaBytes = leastSet(own.EtcdQuotaBytes, floor.EtcdQuotaBytes)
	if own.MaxBackupAge == "" || floor.MaxBackupAge != "" && floor.MaxBackupAge.Or(0) < own.MaxBackupAge.Or(0) {
		own.MaxBackupAge = floor.MaxBackupAge
	}
	return own
}

func leastSet[T int32 | int64](a, b T) T {
	return min(cmp.Or(a, b), cmp.Or(b, a))
}
