package importer

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/manifest"
)

// FluxSources is the API group of a HelmRepository and an OCIRepository.
const FluxSources = "source.toolkit.fluxcd.io"

type fluxVerify struct {
	Provider  string                    `json:"provider"`
	SecretRef *v1alpha1.SecretReference `json:"secretRef"`
}

// fluxSource is a HelmRepository or an OCIRepository.
type fluxSource struct {
	Spec struct {
		URL, Provider            string
		Insecure                 bool
		SecretRef, CertSecretRef *v1alpha1.SecretReference
		Verify                   *fluxVerify
		Ref                      struct{ Tag, SemVer, Digest string }
	}
}

// fluxChart finds a HelmRelease's chart through its source, which has to be among the documents.
func (im *importer) fluxChart(d *draft, release *fluxRelease, addon *v1alpha1.HelmAddon, all []manifest.Document) {
	chart := release.Spec.Chart.Spec
	field, ref, kind := "spec.chart.spec.sourceRef", chart.SourceRef, "HelmRepository"
	if release.Spec.ChartRef != nil {
		field, ref, kind = "spec.chartRef", *release.Spec.ChartRef, "OCIRepository"
	}
	namespace := cmp.Or(ref.Namespace, addon.Namespace)
	i := slices.IndexFunc(all, func(s manifest.Document) bool {
		return strings.HasPrefix(s.APIVersion, FluxSources+"/") && s.Kind == kind && s.Name == ref.Name && cmp.Or(s.Namespace, im.Namespace) == namespace
	})
	var source fluxSource
	switch {
	case ref.Kind != kind:
		d.note(Skipped, field, "a chart from a %q cannot be used: publish it in a Helm repository or a registry", ref.Kind)
	case i < 0:
		d.note(Skipped, field, "%s %s/%s is not among the files", kind, namespace, ref.Name)
	case json.Unmarshal(all[i].JSON, &source) != nil:
		d.note(Skipped, field, "%s: the %s is malformed", all[i].Place(), kind)
	}
	if d.skipped() {
		return
	}
	from, stated := source.Spec, chart.Version
	addon.Spec.Chart = v1alpha1.ChartSource{Repository: from.URL, Name: chart.Chart, PlainHTTP: from.Insecure, SecretRef: cmp.Or(from.SecretRef, from.CertSecretRef)}
	if last := strings.LastIndex(from.URL, "/"); kind == "OCIRepository" && last > 0 {
		addon.Spec.Chart.Repository, addon.Spec.Chart.Name, stated = from.URL[:last], from.URL[last+1:], cmp.Or(from.Ref.SemVer, strings.ReplaceAll(from.Ref.Tag, "_", "+"))
	}
	if !pinnedVersion.MatchString(stated) {
		stated = cmp.Or(release.deployedVersion(), stated)
	}
	addon.Spec.Versions = im.versions(d, addon, field, stated, pinnedVersion)
	addon.Spec.Versions[0].Digest = from.Ref.Digest

	switch verify := cmp.Or(chart.Verify, from.Verify); {
	case verify == nil:
	case cmp.Or(verify.Provider, "cosign") == "cosign" && verify.SecretRef != nil:
		addon.Spec.Chart.Verify = &v1alpha1.Verification{Provider: v1alpha1.SignedByCosign, SecretRef: *verify.SecretRef}
	default:
		addon.Spec.Suspend = true
		d.note(ActionNeeded, field, "only cosign's signatures by a key can be verified, so the chart would be taken unverified. It is suspended: pin its digest, then remove spec.suspend")
	}
	switch {
	case cmp.Or(from.Provider, "generic") != "generic":
		d.note(ActionNeeded, field, "its source logs in through %s: give spec.chart.secretRef a Docker config instead", from.Provider)
	case from.SecretRef != nil && from.CertSecretRef != nil:
		d.note(ActionNeeded, field, "copy the keys of Secret %s into Secret %s, as only one is read", from.CertSecretRef.Name, from.SecretRef.Name)
	}
	switch secrets := addon.Spec.Chart.SecretNames(); {
	case len(secrets) == 0:
	case release.local():
		d.note(ActionNeeded, field, "copy Secret %s from the workload cluster into the addon's namespace in the management cluster", strings.Join(secrets, " and "))
	case namespace != addon.Namespace:
		d.note(ActionNeeded, field, "copy Secret %s from namespace %s into the addon's", strings.Join(secrets, " and "), namespace)
	}
}

// deployedVersion returns "" for a HelmRelease without a status. Flux adds a build suffix of its own to a chart from a registry.
func (r *fluxRelease) deployedVersion() string {
	var status struct {
		History []struct{ Status, ChartVersion string }
	}
	_ = json.Unmarshal(r.Status, &status)
	for _, snapshot := range status.History {
		if snapshot.Status == "deployed" {
			version, _, _ := strings.Cut(snapshot.ChartVersion, "+")
			return version
		}
	}
	return ""
}
