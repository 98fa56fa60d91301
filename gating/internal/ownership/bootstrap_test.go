package ownership

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func secret(key, value string) client.Reader {
	return fake.NewClientBuilder().WithObjects(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "secret"}, Data: map[string][]byte{key: []byte(value)},
	}).Build()
}

func TestLacksSuperAdmin(t *testing.T) {
	const file = "/etc/kubernetes/super-admin.conf"
	commands := func(lines ...string) bootstrapv1.KubeadmConfigSpec {
		return bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: lines}
	}
	for name, tc := range map[string]struct {
		spec  bootstrapv1.KubeadmConfigSpec
		lacks bool
	}{
		"only mounted":       {commands("sed -i s/admin.conf/super-admin.conf/ kube-vip.yaml"), true},
		"copied":             {commands("cp /etc/kubernetes/admin.conf " + file), false},
		"redirected":         {commands("cat admin.conf > " + file), false},
		"issued":             {commands("kubeadm init phase kubeconfig super-admin"), false},
		"linked by a script": {bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{{Path: "/prepare.sh", Content: "ln -s admin.conf " + file}}}, false},
		"given as a file":    {bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{{Path: file}}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, scheme := NewWithT(t), runtime.NewScheme()
			g.Expect(bootstrapv1.AddToScheme(scheme)).To(Succeed())
			config := &bootstrapv1.KubeadmConfig{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "joined"}, Spec: tc.spec}
			config.Spec.JoinConfiguration.Discovery.BootstrapToken.Token = "token"
			machine := &clusterv1.Machine{ObjectMeta: config.ObjectMeta}
			machine.Spec.Bootstrap.ConfigRef = clusterv1.ContractVersionedObjectReference{APIGroup: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfig", Name: config.Name}
			o := &observation{Input: Input{Cluster: &clusterv1.Cluster{}, Management: fake.NewClientBuilder().WithScheme(scheme).WithObjects(config).Build()}}
			read, unread := o.readBootstrap(t.Context(), machine)
			g.Expect(unread).To(BeNil())
			g.Expect(read.lacksSuperAdmin).To(Equal(tc.lacks))
		})
	}
}

func TestAppendedFile(t *testing.T) {
	g, scheme := NewWithT(t), runtime.NewScheme()
	g.Expect(bootstrapv1.AddToScheme(scheme)).To(Succeed())
	config := &bootstrapv1.KubeadmConfig{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "joined"}}
	config.Spec.Files = []bootstrapv1.File{{Path: "/f", Content: "a"}, {Path: "/f", Content: "b", Append: new(true)}}
	machine := &clusterv1.Machine{ObjectMeta: config.ObjectMeta}
	machine.Spec.Bootstrap.ConfigRef = clusterv1.ContractVersionedObjectReference{APIGroup: bootstrapv1.GroupVersion.Group, Kind: kubeadmConfig, Name: config.Name}
	o := &observation{Input: Input{Cluster: &clusterv1.Cluster{}, Management: fake.NewClientBuilder().WithScheme(scheme).WithObjects(config).Build()}}
	read, unread := o.readBootstrap(t.Context(), machine)
	g.Expect(unread).To(BeNil())
	g.Expect(contentOf(read.Files, "/f")).To(Equal("ab"))
}

func TestFilesAreBoundedTogether(t *testing.T) {
	g, scheme := NewWithT(t), runtime.NewScheme()
	g.Expect(bootstrapv1.AddToScheme(scheme)).To(Succeed())
	config := &bootstrapv1.KubeadmConfig{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "joined"}}
	config.Spec.Files = []bootstrapv1.File{{Path: "/f", Content: strings.Repeat("a", maxFileSize)}}
	for range 100 {
		config.Spec.Files = append(config.Spec.Files, bootstrapv1.File{Path: "/f", Content: "b", Append: new(true)})
	}
	machine := &clusterv1.Machine{ObjectMeta: config.ObjectMeta}
	machine.Spec.Bootstrap.ConfigRef = clusterv1.ContractVersionedObjectReference{APIGroup: bootstrapv1.GroupVersion.Group, Kind: kubeadmConfig, Name: config.Name}
	o := &observation{Input: Input{Cluster: &clusterv1.Cluster{}, Management: fake.NewClientBuilder().WithScheme(scheme).WithObjects(config).Build()}}
	_, unread := o.readBootstrap(t.Context(), machine)
	g.Expect(unread).To(HaveField("Err", MatchError(ContainSubstring("limit of 8 MiB"))))
}

func TestReadFile(t *testing.T) {
	pack := func(text string) string {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write([]byte(text))
		_ = w.Close()
		return base64.StdEncoding.EncodeToString(packed.Bytes())
	}
	from := func(name string) fileSource { return fileSource{Secret: keyRef{Name: name, Key: "conf"}} }
	for name, tc := range map[string]struct {
		file bootstrapFile
		want string
	}{
		"base64":           {bootstrapFile{Content: "dGV4\ndA==\n", Encoding: bootstrapv1.Base64}, "text"},
		"packed":           {bootstrapFile{Content: pack("text"), Encoding: bootstrapv1.GzipBase64}, "text"},
		"unpacks too far":  {bootstrapFile{Content: pack(strings.Repeat("x", 8*maxFileSize)), Encoding: bootstrapv1.GzipBase64}, strings.Repeat("x", maxFileSize)},
		"not what it says": {bootstrapFile{Content: "text!", Encoding: bootstrapv1.GzipBase64}, ""},
		"in a Secret":      {bootstrapFile{Path: "/etc/keepalived/keepalived.conf", ContentFrom: from("secret")}, "kept"},
		"Secret is gone":   {bootstrapFile{Path: "/etc/keepalived/keepalived.conf", ContentFrom: from("gone")}, ""},
		"another's Secret": {bootstrapFile{Path: "/etc/kubernetes/cloud.conf", ContentFrom: from("secret")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			o := &observation{Input: Input{Management: secret("conf", "kept")}}
			NewWithT(t).Expect(o.readFile(t.Context(), "ns", tc.file)).To(Equal(tc.want))
		})
	}
}
