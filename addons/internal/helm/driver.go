package helm

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/klauspost/compress/gzip"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// quickDriver is Helm's driver with a quicker gzip. Helm's own compresses as hard as it can at every write, which for
// a large chart costs as much as rendering it. The format is the same.
type quickDriver struct {
	*driver.Secrets
	client corev1client.SecretInterface
	last   *written
}

// written is a revision as it was when it was encoded, without the chart's files, and the data of its Secret.
type written struct {
	manifest   string
	rest, data []byte
}

func newDriver(client corev1client.SecretInterface, last *written) quickDriver {
	return quickDriver{Secrets: driver.NewSecrets(client), client: client, last: last}
}

func (d quickDriver) Create(key string, revision *record) error {
	return d.write((*driver.Secrets).Create, key, revision)
}

func (d quickDriver) Update(key string, revision *record) error {
	return d.write((*driver.Secrets).Update, key, revision)
}

// write leaves all of the Secret but its data to Helm, which is given only what it takes the labels from.
func (d quickDriver) write(write func(*driver.Secrets, string, *record) error, key string, revision *record) error {
	data, err := encode(revision)
	if err != nil {
		return err
	}
	// It may still fit as Helm compresses it.
	if len(data) > corev1.MaxSecretSize {
		return write(d.Secrets, key, revision)
	}
	rest := *revision
	rest.Manifest, rest.Chart = "", &chart.Chart{Metadata: revision.Chart.Metadata}
	*d.last = written{manifest: revision.Manifest, data: data}
	// The whole has been encoded, and so this part can be.
	d.last.rest, _ = json.Marshal(rest)
	labelled := &record{Name: revision.Name, Version: revision.Version, Info: revision.Info, Labels: revision.Labels}
	return write(driver.NewSecrets(withData{d.client, data}), key, labelled)
}

func encode(revision *record) ([]byte, error) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	err := errors.Join(json.NewEncoder(zipper).Encode(revision), zipper.Close())
	return base64.StdEncoding.AppendEncode(nil, zipped.Bytes()), err
}

// withData puts an encoded revision in each Secret that is written.
type withData struct {
	corev1client.SecretInterface
	data []byte
}

func (w withData) Create(ctx context.Context, secret *corev1.Secret, options metav1.CreateOptions) (*corev1.Secret, error) {
	secret.Data["release"] = w.data
	return w.SecretInterface.Create(ctx, secret, options)
}

func (w withData) Update(ctx context.Context, secret *corev1.Secret, options metav1.UpdateOptions) (*corev1.Secret, error) {
	secret.Data["release"] = w.data
	return w.SecretInterface.Update(ctx, secret, options)
}
