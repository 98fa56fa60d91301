package controller

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// everywhere lists every namespace. The cache may have only one, and a fleet reaches into others.
type everywhere struct {
	cache, live client.Reader
	// cached is the cache's only namespace, or empty if it has all.
	cached string
}

// list fills empty lists with objects that may be the cache's own, and must not be changed.
func (e everywhere) list(ctx context.Context, lists ...client.ObjectList) error {
	for _, list := range lists {
		others := list.DeepCopyObject().(client.ObjectList)
		if err := e.cache.List(ctx, list, client.InNamespace(e.cached), client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		if e.cached == "" {
			continue
		}
		if err := e.live.List(ctx, others, client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("metadata.namespace", e.cached)}); err != nil {
			return err
		}
		own, errOwn := meta.ExtractList(list)
		rest, errRest := meta.ExtractList(others)
		if err := errors.Join(errOwn, errRest, meta.SetList(list, append(own, rest...))); err != nil {
			return err
		}
	}
	return nil
}
