package helm

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
)

// manifestDigest is the same for two revisions that apply the same objects and hooks.
func manifestDigest(revision *record) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(revision.Manifest+"\x00"+hookManifest(revision.Hooks))))
}

func hookManifest(hooks []*helmrelease.Hook) string {
	var manifest strings.Builder
	for _, hook := range hooks {
		fmt.Fprintf(&manifest, "---\n%s\n", hook.Manifest)
	}
	return manifest.String()
}

// objectsOf names the objects of a manifest.
func objectsOf(manifest, namespace string) ([]release.Object, error) {
	parsed, err := parse(manifest)
	return named(parsed, namespace), err
}

func named(parsed []*unstructured.Unstructured, namespace string) []release.Object {
	objects := make([]release.Object, len(parsed))
	for i, object := range parsed {
		objects[i] = release.Object{
			GVK: object.GroupVersionKind(), Namespace: cmp.Or(object.GetNamespace(), namespace), Name: object.GetName(), Kept: release.Kept(object),
		}
	}
	return objects
}

func parse(manifest string) ([]*unstructured.Unstructured, error) {
	converted, err := convert(manifest)
	if err != nil {
		return nil, err
	}
	return converted.parse()
}

// documents are those of a manifest, as JSON. Getting them is most of the cost of reading it.
type documents []json.RawMessage

func convert(manifest string) (converted documents, _ error) {
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return converted, nil
		} else if err != nil {
			return nil, notAnObject(len(converted))
		}
		converted = append(converted, raw)
	}
}

// notAnObject leaves out the decoder's own error, which could quote the content.
func notAnObject(index int) error {
	return fmt.Errorf("document %d of the manifest is not a Kubernetes object", index+1)
}

// stream is what Helm's client takes for the manifest.
func (d documents) stream() io.Reader {
	var joined bytes.Buffer
	for _, raw := range d {
		if !empty(raw) {
			joined.Write(raw)
		}
	}
	return &joined
}

func empty(raw json.RawMessage) bool { return len(raw) == 0 || string(raw) == "null" }

func (d documents) parse() (objects []*unstructured.Unstructured, _ error) {
	for i, raw := range d {
		if empty(raw) {
			continue
		}
		object := &unstructured.Unstructured{}
		if object.UnmarshalJSON(raw) != nil {
			return nil, notAnObject(i)
		}
		// To Helm, a list whose loop wrote no items is still a list.
		if items, isList := object.Object["items"]; isList && items == nil {
			continue
		}
		items := []*unstructured.Unstructured{object}
		if list, err := object.ToList(); object.IsList() && err == nil {
			items = nil
			for i := range list.Items {
				items = append(items, &list.Items[i])
			}
		}
		for _, item := range items {
			// Charts often leave "annotations:" empty, which nothing can be added to.
			for _, field := range []string{"labels", "annotations"} {
				if value, _, _ := unstructured.NestedFieldNoCopy(item.Object, "metadata", field); value == nil {
					unstructured.RemoveNestedField(item.Object, "metadata", field)
				}
			}
		}
		objects = append(objects, items...)
	}
	return objects, nil
}
