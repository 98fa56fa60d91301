package hazards

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeversion"
)

// setting is one flag, feature gate or admission plugin. Its value may be a secret, and is never shown.
type setting struct {
	component   string
	kind        v1alpha1.SettingType
	name, value string
}

// settingsOf returns an argument, and the gates or plugins that it lists.
func settingsOf(p place, a arg) []setting {
	settings := []setting{{p.component, p.kind, a.Name, a.Value}}
	listed := map[string]v1alpha1.SettingType{
		"feature-gates": v1alpha1.SettingFeatureGate, "enable-admission-plugins": v1alpha1.SettingAdmissionPlugin, "disable-admission-plugins": v1alpha1.SettingAdmissionPlugin,
	}[a.Name]
	if listed == "" {
		return settings
	}
	for item := range strings.SplitSeq(a.Value, ",") {
		name, value, _ := strings.Cut(item, "=")
		if on, err := strconv.ParseBool(strings.TrimSpace(value)); err == nil {
			value = strconv.FormatBool(on)
		}
		settings = append(settings, setting{p.component, listed, strings.TrimPrefix(strings.TrimSpace(name), "kube:"), value})
	}
	return settings
}

func (s setting) matches(h *v1alpha1.SettingHazard) bool {
	// Kubernetes' components share their feature gates, and these two have their own.
	anyComponent := h.Component == "" && s.component != kubeadm && s.component != etcd
	named := slices.ContainsFunc(h.Names, func(pattern string) bool {
		fits, _ := path.Match(pattern, s.name)
		return fits
	})
	return named && h.Type == s.kind && (anyComponent || h.Component == s.component) && (h.Value == "" || h.Value == s.value)
}

// describe shows a value only if it is the hazard's own.
func (s setting) describe(h *v1alpha1.SettingHazard) string {
	text := map[v1alpha1.SettingType]string{
		v1alpha1.SettingFlag: "flag --", v1alpha1.SettingFeatureGate: "feature gate ", v1alpha1.SettingAdmissionPlugin: "admission plugin ",
	}[s.kind] + s.name
	if h.Value != "" {
		text += "=" + h.Value
	}
	return text
}

// judgeSettings finds what the components of a group would not start with at one of its steps. The group runs a version
// now, with the settings that current gives. If one of those has outlived its hazard, this build evidently takes it.
func (c catalog) judgeSettings(object, running string, steps []configuration, current func() []setting) []check.Finding {
	return c.refusedSettings(object, steps, func(step configuration, h v1alpha1.Hazard, s setting) (string, bool) {
		since := string(h.Since)
		if h.Setting.Component == etcd || kubeversion.Compare(step.version, since) < 0 {
			return since, false
		}
		return since, kubeversion.Compare(running, since) < 0 || !slices.ContainsFunc(current(), func(live setting) bool {
			return live.component == s.component && live.name == s.name && live.matches(h.Setting)
		})
	})
}

// refusedSettings reports each setting once. refuses says whether a hazard applies at a step, and from which version of the component.
func (c catalog) refusedSettings(object string, steps []configuration, refuses func(configuration, v1alpha1.Hazard, setting) (string, bool)) (findings []check.Finding) {
	reported := map[setting]bool{}
	for _, step := range steps {
		for _, h := range c.hazards {
			if h.Setting == nil {
				continue
			}
			for _, s := range step.settings {
				if reported[s] || !s.matches(h.Setting) {
					continue
				}
				since, applies := refuses(step, h, s)
				if !applies {
					continue
				}
				reported[s] = true
				findings = append(findings, step.doubted(c.raise(h.Name, v1alpha1.ReasonRemovedSetting, object,
					fmt.Sprintf("in the step to %s it gives %s %s, with which that does not start from %s on", step.version, s.component, s.describe(h.Setting), kubeversion.Minor(since)))))
			}
		}
	}
	return findings
}

// doubted makes a warning of what an external patch may mend, since nothing could then end the hold.
func (c configuration) doubted(f check.Finding) check.Finding {
	if !c.exact {
		f = warning(f)
		f.Message = "unless an external patch changes that, " + f.Message
	}
	return f
}
