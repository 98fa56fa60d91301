package datastore

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/gating/check"
	"github.com/lockkeeper-capi/lockkeeper/gating/internal/finding"
	"github.com/lockkeeper-capi/lockkeeper/internal/paged"
	"github.com/lockkeeper-capi/lockkeeper/internal/parallel"
	"github.com/lockkeeper-capi/lockkeeper/internal/text"
)

// storageVersionGroups are Kubernetes' own and the add-on migrator's.
var storageVersionGroups = []string{"storagemigration.k8s.io", "migration.k8s.io"}

const maxStorageVersionMigrations = 5000

var errTooManyMigrations = fmt.Errorf("there are more than the limit of %d: delete those that have ended", maxStorageVersionMigrations)

// servedMigration has the fields that all groups and versions share.
type servedMigration struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Resource metav1.GroupResource `json:"resource"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// storageVersionMigration is what is kept of one. A workload cluster decides how large the object is.
type storageVersionMigration struct {
	group, name       string
	resource          [sha256.Size]byte
	created           time.Time
	succeeded, failed bool
}

func (m servedMigration) kept(group string) storageVersionMigration {
	return storageVersionMigration{
		group: group, name: text.Line(m.Name, validation.DNS1123SubdomainMaxLength), created: m.CreationTimestamp.Time,
		resource:  sha256.Sum256([]byte(m.Spec.Resource.String())),
		succeeded: meta.IsStatusConditionTrue(m.Status.Conditions, "Succeeded"), failed: meta.IsStatusConditionTrue(m.Status.Conditions, "Failed"),
	}
}

func checkStorageVersions(ctx context.Context, workload *check.Workload) ([]check.Finding, error) {
	if workload == nil {
		return nil, nil
	}
	type listed struct {
		items []storageVersionMigration
		err   error
	}
	var all listed
	for _, l := range parallel.Map(storageVersionGroups, func(group string) (l listed) {
		l.items, l.err = listStorageVersionMigrations(ctx, workload.REST, group)
		return l
	}) {
		all = listed{append(all.items, l.items...), errors.Join(all.err, l.err)}
	}
	return judgeStorageVersions(all.items), all.err
}

// listStorageVersionMigrations asks discovery at each run, because the versions change with the upgrade itself.
func listStorageVersionMigrations(ctx context.Context, api rest.Interface, group string) ([]storageVersionMigration, error) {
	var served metav1.APIGroup
	if err := getJSON(ctx, api.Get().AbsPath("/apis", group), &served); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	for _, version := range served.Versions {
		// Every version that serves the resource shows the same objects.
		if items, err := listVersion(ctx, api, group, version.Version); !apierrors.IsNotFound(err) {
			return items, err
		}
	}
	return nil, nil
}

func listVersion(ctx context.Context, api rest.Interface, group, version string) ([]storageVersionMigration, error) {
	var items []storageVersionMigration
	err := paged.Follow(func(limit int64, token string) (string, error) {
		var page struct {
			Metadata metav1.ListMeta   `json:"metadata"`
			Items    []servedMigration `json:"items"`
		}
		request := api.Get().AbsPath("/apis", group, version, "storageversionmigrations").Param("limit", strconv.FormatInt(limit, 10)).Param("continue", token)
		err := getJSON(ctx, request, &page)
		for _, item := range page.Items {
			items = append(items, item.kept(group))
		}
		if len(items) > maxStorageVersionMigrations {
			return "", errTooManyMigrations
		}
		return page.Metadata.Continue, err
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

func getJSON[T any](ctx context.Context, request *rest.Request, into *T) error {
	body, err := request.SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func judgeStorageVersions(migrations []storageVersionMigration) (findings []check.Finding) {
	lastTry := map[[sha256.Size]byte]time.Time{}
	for _, m := range migrations {
		if !m.failed && m.created.After(lastTry[m.resource]) {
			lastTry[m.resource] = m.created
		}
	}
	running, broken := map[string][]string{}, map[string][]string{}
	for _, m := range migrations {
		switch {
		case m.succeeded:
		case !m.failed:
			// One that is queued has no conditions.
			running[m.group] = append(running[m.group], m.name)
		case lastTry[m.resource].Before(m.created):
			broken[m.group] = append(broken[m.group], m.name)
		}
	}
	for _, group := range storageVersionGroups {
		kind := "StorageVersionMigration." + group + " "
		if names := broken[group]; len(names) > 0 {
			findings = append(findings, finding.Failed(v1alpha1.ReasonStorageVersionMigrationFailed, kind+text.List(names),
				"has failed, so objects may still be stored in a version that the next release cannot read",
				"In the workload cluster, remove the cause that its conditions give and create a new migration for the same resource"))
		}
		if names := running[group]; len(names) > 0 {
			findings = append(findings, finding.As(v1alpha1.ResultWaiting, finding.Failed(v1alpha1.ReasonStorageVersionMigrationRunning, kind+text.List(names),
				"has not finished", "Wait; if it has no conditions, check that a migrator is running in the workload cluster")))
		}
	}
	return findings
}
