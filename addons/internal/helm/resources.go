package helm

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/discovery"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
)

// readsAtOnce keeps a large release on a distant cluster from taking a round trip for each object.
const readsAtOnce = 8

// build leaves validation to the API server.
func (s *session) build(manifest string) (kube.ResourceList, error) {
	// A second try reads the manifest itself, so that an error is in Helm's own words.
	if converted, err := s.convert(manifest); err == nil {
		if objects, err := s.kube.Build(converted.stream(), false); err == nil {
			return objects, nil
		}
	}
	// A hook may be of a kind that the operation itself has added since discovery was read.
	s.mapper.Reset()
	return s.kube.Build(strings.NewReader(manifest), false)
}

// buildExisting is build for what was applied earlier. It leaves out the kinds that have gone, and their objects with them.
func (s *session) buildExisting(manifest string) (kube.ResourceList, error) {
	objects, err := s.build(manifest)
	if err == nil {
		return objects, nil
	}
	parsed, errParse := parse(manifest)
	if errParse != nil {
		return objects, err
	}
	var remaining strings.Builder
	for _, object := range parsed {
		if s.kindHasGone(object.GroupVersionKind()) {
			continue
		}
		data, err := object.MarshalJSON()
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&remaining, "---\n%s\n", data)
	}
	return s.kube.Build(strings.NewReader(remaining.String()), false)
}

// kindHasGone is false for a kind that is served in another version, or whose own server is only down.
func (s *session) kindHasGone(kind schema.GroupVersionKind) bool {
	if _, err := s.mapper.RESTMapping(kind.GroupKind()); !meta.IsNoMatchError(err) {
		return false
	}
	_, _, err := s.discovery.ServerGroupsAndResources()
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		return partial.Groups[kind.GroupVersion()] == nil
	}
	return err == nil
}

func objectOf(info *resource.Info) release.Object {
	return release.Object{GVK: info.Mapping.GroupVersionKind, Namespace: info.Namespace, Name: info.Name}
}

// lookUp returns the live objects, for those that exist.
func lookUp(objects []*resource.Info) (map[*resource.Info]metav1.Object, error) {
	found := make([]metav1.Object, len(objects))
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for i, info := range objects {
		// One with generateName is new each time.
		if info.Name == "" {
			continue
		}
		group.Go(func() error {
			live, err := resource.NewHelper(info.Client, info.Mapping).Get(info.Namespace, info.Name)
			if err == nil {
				found[i], err = meta.Accessor(live)
			}
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("reading %s: %w", objectOf(info), err)
			}
			return nil
		})
	}
	err := group.Wait()
	live := map[*resource.Info]metav1.Object{}
	for i, object := range found {
		if object != nil {
			live[objects[i]] = object
		}
	}
	return live, err
}

// deleteIf deletes the objects that exist and pass the test, in order, and goes on past one that cannot be deleted.
func (s *session) deleteIf(objects []*resource.Info, test func(live metav1.Object) bool) error {
	live, err := lookUp(objects)
	if err != nil {
		return err
	}
	for _, info := range objects {
		if live[info] == nil || !test(live[info]) {
			continue
		}
		s.Logf("deleting %s", objectOf(info))
		_, failure := resource.NewHelper(info.Client, info.Mapping).DeleteWithOptions(info.Namespace, info.Name, &metav1.DeleteOptions{
			PropagationPolicy: new(metav1.DeletePropagationBackground), Preconditions: metav1.NewUIDPreconditions(string(live[info].GetUID())),
		})
		if failure != nil && !apierrors.IsNotFound(failure) && err == nil {
			err = fmt.Errorf("deleting %s: %w", objectOf(info), failure)
		}
	}
	return err
}

// copyResources is needed because Helm puts the server's answer in place of what it applies.
func copyResources(resources kube.ResourceList) (copies kube.ResourceList) {
	for _, info := range resources {
		copied := *info
		copied.Object = info.Object.DeepCopyObject()
		copies.Append(&copied)
	}
	return copies
}
