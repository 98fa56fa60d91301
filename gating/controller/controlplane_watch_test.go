package controller

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestWhatWakesAClusterFromItsControlPlane(t *testing.T) {
	g := NewWithT(t)
	with := func(status string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		g.Expect(yaml.Unmarshal([]byte("{apiVersion: a/v1, kind: A, spec: {replicas: 3}, status: {"+status+"}}"), object)).To(Succeed())
		return object
	}
	for _, tc := range []struct {
		before, after string
		wakes         bool
	}{
		{"version: v1.31.4", "version: v1.32.3", true},
		{"ready: true", "ready: false", true},
		{"replicas: 3, readyReplicas: 2", "replicas: 3, readyReplicas: 3", true},
		{"conditions: [{type: Available, status: 'False'}]", "conditions: [{type: Available, status: 'True'}]", true},
		{"conditions: [{type: Available, status: 'False', message: one}]", "conditions: [{type: Available, status: 'False', message: two}]", false},
		{"lastProbe: one", "lastProbe: two", false},
	} {
		g.Expect(controlPlaneChanged(with(tc.before), with(tc.after))).To(Equal(tc.wakes), tc.after)
	}
}
