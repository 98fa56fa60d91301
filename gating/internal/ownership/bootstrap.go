package ownership

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/external"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/announcer"
)

// These bound a bootstrap configuration's files as they are once decoded.
const (
	maxFileSize  = 256 << 10
	maxFilesSize = 8 << 20
)

var errFilesTooLarge = errors.New("its files decode to more than the limit of 8 MiB")

var announcerFile = regexp.MustCompile(`keepalived|haproxy`)

type bootstrapConfig struct {
	announcer.Bootstrap
	// version is the Machine's, and clusterPort the Cluster's apiServerPort.
	version         string
	clusterPort     int
	lacksSuperAdmin bool
	nodeless        bool
}

// readBootstrap returns nil if the Machine has no bootstrap configuration of a kind that is read.
func (o *observation) readBootstrap(ctx context.Context, machine *clusterv1.Machine) (*bootstrapConfig, *Unread) {
	ref := machine.Spec.Bootstrap.ConfigRef
	spec := newBootstrapSpec(ref.Kind)
	if ref.APIGroup != bootstrapv1.GroupVersion.Group || spec == nil {
		return nil, nil
	}
	if err := o.getSpec(ctx, machine.Namespace, ref, spec); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, &Unread{check.Ref(ref.Kind, machine.Namespace, ref.Name), err}
	}

	out := &bootstrapConfig{version: machine.Spec.Version, clusterPort: int(o.Cluster.Spec.ClusterNetwork.APIServerPort)}
	out.EndpointPort = int(o.Cluster.Spec.ControlPlaneEndpoint.Port)
	total := 0
	for _, file := range spec.files() {
		content, unread := o.readFile(ctx, machine.Namespace, file)
		if unread != nil {
			return nil, unread
		}
		if file.Append {
			content = contentOf(out.Files, file.Path) + content
		}
		if total += len(content); total > maxFilesSize {
			return nil, &Unread{check.Ref(ref.Kind, machine.Namespace, ref.Name), errFilesTooLarge}
		}
		if content != "" {
			out.Files = append(out.Files, announcer.File{Path: file.Path, Content: content})
		}
	}
	spec.describe(out)
	return out, nil
}

func (o *observation) getSpec(ctx context.Context, namespace string, ref clusterv1.ContractVersionedObjectReference, spec bootstrapSpec) (err error) {
	obj := &unstructured.Unstructured{}
	if ref.Kind == kubeadmConfig {
		obj.SetGroupVersionKind(bootstrapv1.GroupVersion.WithKind(ref.Kind))
		err = o.Management.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, obj)
	} else {
		obj, err = external.GetObjectFromContractVersionedRef(ctx, o.Management, ref, namespace)
	}
	if err != nil {
		return err
	}
	data, err := json.Marshal(obj.Object["spec"])
	if err != nil {
		return err
	}
	// The error's own text can quote a value, and this object has passwords.
	var mistyped *json.UnmarshalTypeError
	if err = json.Unmarshal(data, spec); errors.As(err, &mistyped) {
		return fmt.Errorf("spec.%s has the wrong type", mistyped.Field)
	}
	return err
}

func contentOf(files []announcer.File, name string) string {
	for _, file := range slices.Backward(files) {
		if file.Path == name {
			return file.Content[:min(len(file.Content), maxFileSize)]
		}
	}
	return ""
}

// readFile returns nothing for a file that cannot be decoded. It reads only the Secrets and ConfigMaps that
// keepalived or its proxy may use, and only in the Machine's namespace.
func (o *observation) readFile(ctx context.Context, namespace string, file bootstrapFile) (string, *Unread) {
	content, from := []byte(file.Content), file.ContentFrom
	inSecret, inConfigMap := cmp.Or(from.Secret, from.SecretRef), cmp.Or(from.ConfigMap, from.ConfigMapRef)
	switch {
	case !announcerFile.MatchString(file.Path):
	case inSecret.Name != "":
		secret := &corev1.Secret{}
		if err := o.Management.Get(ctx, client.ObjectKey{Namespace: namespace, Name: inSecret.Name}, secret); client.IgnoreNotFound(err) != nil {
			return "", &Unread{check.Ref("Secret", namespace, inSecret.Name), err}
		}
		content = secret.Data[inSecret.Key]
	case inConfigMap.Name != "":
		configMap := &corev1.ConfigMap{}
		if err := o.Management.Get(ctx, client.ObjectKey{Namespace: namespace, Name: inConfigMap.Name}, configMap); client.IgnoreNotFound(err) != nil {
			return "", &Unread{check.Ref("ConfigMap", namespace, inConfigMap.Name), err}
		}
		content = []byte(configMap.Data[inConfigMap.Key])
	}
	return decode(content, file.Encoding), nil
}

func decode(content []byte, encoding bootstrapv1.Encoding) string {
	var reader io.Reader = bytes.NewReader(content)
	if encoding == bootstrapv1.Base64 || encoding == bootstrapv1.GzipBase64 {
		reader = base64.NewDecoder(base64.StdEncoding, reader)
	}
	if encoding == bootstrapv1.Gzip || encoding == bootstrapv1.GzipBase64 {
		var err error
		if reader, err = gzip.NewReader(reader); err != nil {
			return ""
		}
	}
	decoded, err := io.ReadAll(io.LimitReader(reader, maxFileSize))
	if err != nil {
		return ""
	}
	return string(decoded)
}
