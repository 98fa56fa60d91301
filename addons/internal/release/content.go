package release

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The annotations by which Helm knows a release's objects, and those that it must leave.
const (
	annotationName      = "meta.helm.sh/release-name"
	annotationNamespace = "meta.helm.sh/release-namespace"
	annotationPolicy    = "helm.sh/resource-policy"
)

// Content is the little that is kept in memory of a revision.
type Content struct {
	// Namespace is where its objects go, which need not be where it is stored.
	Namespace               string
	ChartName, ChartVersion string
	// KubeVersion is the chart's own constraint.
	KubeVersion  string
	ValuesDigest string
	// ManifestDigest is that of the manifest and the hooks.
	ManifestDigest string
	// Description is Helm's word on how the revision went. It may quote values.
	Description string
	HasTests    bool
	Objects     []Object
	// Hook has the objects of the hook that an operation waits for, and HookBegan is when that wait began.
	Hook      []Object
	HookBegan time.Time

	DeletedAt time.Time
	// Install means that it was rendered as a first install, and Unprepared that its pre-install hooks have not all succeeded.
	Install, Unprepared bool
}

// Object names an object of a manifest. Namespace is the release's if the manifest gives none,
// and means nothing for a cluster-scoped kind.
type Object struct {
	GVK             schema.GroupVersionKind
	Namespace, Name string
	// Kept means that an uninstall leaves it.
	Kept bool
}

// Is reports whether the two name one object, in whatever API version.
func (o Object) Is(other Object) bool {
	return o.GVK.GroupKind() == other.GVK.GroupKind() && o.Namespace == other.Namespace && o.Name == other.Name
}

func (o Object) String() string {
	return o.GVK.Kind + " " + o.Name
}

// Decoder turns the data of a revision's Secret into its Content. A workload cluster's users can write that Secret,
// so the manager's Decoder works in a process of its own.
type Decoder func(ctx context.Context, data []byte) (*Content, error)

// Stored returns the data of a revision's Secret.
func (r Release) Stored(ctx context.Context, revision *Revision) ([]byte, error) {
	var secret corev1.Secret
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: revision.secret.Namespace, Name: revision.secret.Name}, &secret); err != nil {
		return nil, fmt.Errorf("reading revision %d of release %s: %w", revision.Number, r, err)
	}
	return secret.Data["release"], nil
}

// Owns reports whether a live object belongs to the release.
func (r Release) Owns(live metav1.Object) bool {
	annotations := live.GetAnnotations()
	return annotations[annotationName] == r.Name && annotations[annotationNamespace] == r.Namespace
}

// OwnerOf names the release that a live object belongs to. It is empty if there is none.
func OwnerOf(live metav1.Object) string {
	annotations := live.GetAnnotations()
	if annotations[annotationName] == "" {
		return ""
	}
	return annotations[annotationNamespace] + "/" + annotations[annotationName]
}

// SetOwner gives an object the marks that Helm adds as it applies, and without which it refuses to touch one.
func (r Release) SetOwner(object metav1.Object) {
	metadata := metav1.ObjectMeta{Labels: object.GetLabels(), Annotations: object.GetAnnotations()}
	metav1.SetMetaDataLabel(&metadata, "app.kubernetes.io/managed-by", "Helm")
	metav1.SetMetaDataAnnotation(&metadata, annotationName, r.Name)
	metav1.SetMetaDataAnnotation(&metadata, annotationNamespace, r.Namespace)
	object.SetLabels(metadata.Labels)
	object.SetAnnotations(metadata.Annotations)
}

// Kept reports whether an object asks Helm not to delete it.
func Kept(object metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(object.GetAnnotations()[annotationPolicy]), "keep")
}
