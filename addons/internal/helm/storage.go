package helm

import (
	"context"
	"fmt"
	"maps"
	"slices"

	helmrelease "helm.sh/helm/v3/pkg/release"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/fault"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

const maxHistory = 10

// record is a revision as Helm stores it.
type record = helmrelease.Release

// load reads a revision whole, once, and fills in its Content.
func (s *session) load(revision *release.Revision) (_ *record, err error) {
	stored := s.records[revision.Number]
	if stored == nil {
		if stored, err = s.storage.Get(s.Name, revision.Number); err != nil {
			return nil, fmt.Errorf("reading revision %d of release %s: %w", revision.Number, s.release, err)
		}
		s.records[revision.Number] = stored
	}
	if revision.Content == nil {
		revision.Content, err = contentOf(stored, s.Namespace, s.convert)
	}
	return stored, err
}

// create stores a new revision with its mark, so that no crash leaves one of ours unmarked. It makes room first, as Helm does.
func (s *session) create(ctx context.Context, stored *record, mark release.Mark) error {
	var oldest release.History
	for i, revision := range s.history {
		if surplus := len(s.history) - len(oldest) - (maxHistory - 1); surplus > 0 && &s.history[i] != s.history.Running() {
			oldest = append(oldest, revision)
		}
	}
	if err := s.release.Purge(ctx, oldest); err != nil {
		return err
	}
	s.history = slices.DeleteFunc(s.history, func(r release.Revision) bool {
		return slices.ContainsFunc(oldest, func(o release.Revision) bool { return o.Number == r.Number })
	})
	stored.Labels = mark.Stamp(stored.Labels, stored.Version)
	return s.storage.Create(stored)
}

// save writes a revision that exists.
func (s *session) save(stored *record, mark *release.Mark) error {
	if mark != nil {
		mark.Operation.Step++
		stored.Labels = mark.Stamp(stored.Labels, stored.Version)
	}
	return s.storage.Update(stored)
}

func (s *session) supersede(revision *release.Revision) error {
	stored, err := s.load(revision)
	if err != nil {
		return err
	}
	stored.Info.Status = helmrelease.StatusSuperseded
	return s.storage.Update(stored)
}

// refuseForeignHistory keeps an install from running over a release whose history is stored elsewhere, as Flux's can be.
// Its objects carry the very annotations that this release's would.
func (s *session) refuseForeignHistory(ctx context.Context) error {
	if len(s.history) > 0 || s.TakeObjects {
		return nil
	}
	namesakes, err := s.release.Namesakes(ctx)
	if err != nil {
		return err
	}
	for _, namespace := range slices.Sorted(maps.Keys(namesakes)) {
		running := namesakes[namespace].Running()
		if running == nil {
			continue
		}
		data, err := s.release.Stored(ctx, running)
		if err != nil {
			return err
		}
		// A Secret that holds no release is no sign of one.
		if stored, err := decode(data); err == nil && stored.Namespace == s.Namespace {
			return fault.Newf(v1alpha1.ReasonReleaseNotOwned,
				"release %s exists with its history in namespace %s, as Flux stores it, and only spec.adoption Objects takes that over", s.release, namespace)
		}
	}
	return nil
}
