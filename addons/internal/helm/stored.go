package helm

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"helm.sh/helm/v3/pkg/chart"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/values"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/worker"
)

// These bound what the manager keeps of a revision, and has to observe.
const (
	maxObjects      = 20_000
	maxContentBytes = 4 << 20
)

// decode reads the data of a revision's Secret. Leaving out the chart's files saves most of the work.
func decode(data []byte) (*helmrelease.Release, error) {
	var record struct {
		helmrelease.Release
		Chart struct {
			Metadata chart.Metadata `json:"metadata"`
		} `json:"chart"`
	}
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data)))
	if err == nil {
		err = json.NewDecoder(unzipped).Decode(&record)
	}
	if err != nil || record.Info == nil || slices.Contains(record.Hooks, nil) {
		// The decoder's own error could quote the content.
		return nil, errors.New("it does not hold a Helm release")
	}
	record.Release.Chart = &chart.Chart{Metadata: &record.Chart.Metadata}
	return &record.Release, nil
}

func readContent(_ context.Context, env worker.Env, namespace string) (*release.Content, error) {
	record, err := decode(env.Blob)
	if err != nil {
		return nil, err
	}
	return withinLimit(contentOf(record, cmp.Or(namespace, record.Namespace), convert))
}

// reading is what readContent would make of the data with a key.
type reading struct {
	Key     []byte
	Content *release.Content
}

func readingKey(data []byte, namespace string) string { return key(namespace, data) }

// readBack spares the manager a job to decode the revision that this one has stored. It returns nil if it cannot.
func (s *session) readBack() *reading {
	var stored record
	if json.Unmarshal(s.written.rest, &stored) != nil || !utf8.ValidString(s.written.manifest) {
		return nil
	}
	stored.Manifest = s.written.manifest
	content, err := withinLimit(contentOf(&stored, s.Namespace, s.convert))
	if err != nil {
		return nil
	}
	return &reading{Key: []byte(readingKey(s.written.data, s.Namespace)), Content: content}
}

func withinLimit(content *release.Content, err error) (*release.Content, error) {
	// Content is plain data, which always encodes.
	if encoded, _ := json.Marshal(content); len(encoded) > maxContentBytes {
		return nil, fmt.Errorf("the names of its chart and objects take more than the limit of %d MiB", maxContentBytes>>20)
	}
	return content, err
}

func contentOf(record *helmrelease.Release, namespace string, convert func(string) (documents, error)) (*release.Content, error) {
	converted, err := convert(record.Manifest)
	if err != nil {
		return nil, err
	}
	parsed, err := converted.parse()
	if err != nil {
		return nil, err
	}
	objects := named(parsed, namespace)
	if len(objects) > maxObjects {
		return nil, fmt.Errorf("its manifest has more than the limit of %d objects", maxObjects)
	}
	metadata, info := record.Chart.Metadata, record.Info
	content := &release.Content{
		Namespace: record.Namespace, ChartName: metadata.Name, ChartVersion: metadata.Version, KubeVersion: metadata.KubeVersion,
		ValuesDigest: values.DigestOf(record.Config), ManifestDigest: manifestDigest(record), Description: worker.Whole(info.Description), DeletedAt: info.Deleted.Time, Objects: objects,
		// Only an install has the same time in both.
		Install: info.FirstDeployed.Equal(info.LastDeployed),
	}
	for _, hook := range record.Hooks {
		content.HasTests = content.HasTests || firesOn(hook, helmrelease.HookTest)
		if content.Install && firesOn(hook, helmrelease.HookPreInstall) && hook.LastRun.Phase != helmrelease.HookPhaseSucceeded {
			content.Unprepared = true
		}
		if awaited(hook) {
			if content.Hook, err = hookObjects(hook, namespace); err != nil {
				return nil, err
			}
			content.HookBegan = hook.LastRun.StartedAt.Time
		}
	}
	return content, nil
}

func hookObjects(hook *helmrelease.Hook, namespace string) ([]release.Object, error) {
	objects, err := objectsOf(hook.Manifest, namespace)
	for i := range objects {
		// One with generateName has its name only from its creation.
		objects[i].Name = cmp.Or(objects[i].Name, hook.Name)
	}
	return objects, err
}

// readValues returns the values that a revision was given.
func readValues(_ context.Context, env worker.Env, _ struct{}) (map[string]any, error) {
	record, err := decode(env.Blob)
	if err != nil {
		return nil, err
	}
	return record.Config, nil
}

// readManifest returns the objects of a revision as Helm applied them.
func readManifest(_ context.Context, env worker.Env, target Target) ([]*unstructured.Unstructured, error) {
	record, err := decode(env.Blob)
	if err != nil {
		return nil, err
	}
	objects, err := parse(record.Manifest)
	for _, object := range objects {
		object.SetNamespace(cmp.Or(object.GetNamespace(), target.Namespace))
		release.Release{Namespace: target.Namespace, Name: target.Name}.SetOwner(object)
	}
	return objects, err
}
