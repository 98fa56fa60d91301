package kubeadm

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/storage"
)

func TestStackedQuota(t *testing.T) {
	for local, want := range map[string]int64{
		``: storage.DefaultQuota,
		`extraArgs: [{name: snapshot-count, value: "5"}]`:           storage.DefaultQuota,
		`extraArgs: [{name: quota-backend-bytes, value: "0"}]`:      storage.DefaultQuota,
		`extraArgs: [{name: quota-backend-bytes, value: "8"}]`:      8,
		`extraEnvs: [{name: ETCD_QUOTA_BACKEND_BYTES, value: "9"}]`: 9,
	} {
		g := NewWithT(t)
		var config etcdConfig
		g.Expect(yaml.Unmarshal([]byte("local: {"+local+"}"), &config)).To(Succeed())
		g.Expect(config.stackedQuota()).To(Equal(want), local)
	}
}

func TestEtcdPrefix(t *testing.T) {
	for args, want := range map[string]string{``: "/registry/", `{name: etcd-prefix, value: /a}`: "/a/", `{name: etcd-prefix, value: /a/}`: "/a/"} {
		g, object := NewWithT(t), &unstructured.Unstructured{}
		g.Expect(yaml.Unmarshal([]byte("{kind: A, spec: {kubeadmConfigSpec: {clusterConfiguration: {apiServer: {extraArgs: ["+args+"]}}}}}"), object)).To(Succeed())
		g.Expect(etcdPrefix(&check.ControlPlane{Object: object})).To(Equal(want))
	}
}
