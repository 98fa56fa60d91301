package helm

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// storedSize is how many bytes of its Secret a revision would take.
func storedSize(revision *record) (int, error) {
	secrets := &weighedSecrets{}
	err := newDriver(secrets, &written{}).Create(revision.Name, revision)
	return secrets.bytes, err
}

// weighedSecrets stores nothing.
type weighedSecrets struct {
	corev1client.SecretInterface
	bytes int
}

func (w *weighedSecrets) Create(_ context.Context, secret *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	for _, data := range secret.Data {
		w.bytes += len(data)
	}
	return secret, nil
}
