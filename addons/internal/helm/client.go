package helm

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/fault"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/helm/chartfile"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/index"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/manifestdiff"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/release"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/source"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/values"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/worker"
)

const (
	// Readers is how many short jobs run at once, besides Helm's. Reconciles wait for these, so no install may be in their way.
	Readers = 2
	// readCPU is many times what the largest release that fits in a Secret takes.
	readCPU = 10 * time.Second

	// largeChart is a packed size from which a job takes about 100 MiB, three times what a small chart's does.
	largeChart = 256 << 10

	// A template is rendered at every reconcile, and mostly from the same data.
	cachedTemplates, maxCachedOutput = 8192, 16 << 10

	keptReadings = 64
)

// Client runs jobs in workers. It is safe for concurrent use.
type Client struct {
	pool *worker.Pool
	// concurrency is how many of Helm's jobs run at once.
	concurrency int
	templates   *lru.Cache
	// readings has the Content of revisions that have just been stored, until it is asked for.
	readings *lru.Cache
}

// NewClient returns a Client that has started no worker yet.
func NewClient(pool *worker.Pool, concurrency int) *Client {
	return &Client{pool: pool, concurrency: concurrency, templates: lru.New(cachedTemplates), readings: lru.New(keptReadings)}
}

// Caller is on whose behalf a job runs.
type Caller struct {
	Target Target
	// Cluster tells the workload cluster from all others.
	Cluster string
	// Tenant is the Cluster's namespace.
	Tenant string
	// Config returns the latest connection to it. It is nil if there is none.
	Config func() *rest.Config
	// Addon tells the addon's spec from all others, and Retry is its retry annotation.
	Addon, Retry string
	// Urgent is set for a first install, without which a new cluster has no network.
	Urgent bool
	// Unhurried is set for a plan that nobody waits for.
	Unhurried bool
	// Log gets Helm's own log, which may quote values.
	Log func(line string)
}

func key(parts ...any) string {
	hash := sha256.New()
	for _, part := range parts {
		if data, isBytes := part.([]byte); isBytes {
			hash.Write(data)
		} else {
			// Every part is plain data, which always encodes.
			_ = json.NewEncoder(hash).Encode(part)
		}
	}
	return string(hash.Sum(nil))
}

// readJob lets each owner have one reader, so that it cannot keep the others waiting.
func readJob(owner string, blob []byte) worker.Job {
	return worker.Job{
		Shares: []worker.Share{{Key: "read", Max: Readers}, {Key: "read/" + owner, Max: 1}},
		Owner:  owner, Blob: blob, Input: key(blob), Limits: worker.Limits{CPU: readCPU},
	}
}

// downloadJob is for what came from a repository. That takes one reader at most.
func downloadJob(blob []byte) worker.Job {
	job := readJob("downloads", blob)
	job.Limits = worker.Limits{}
	return job
}

// ReadIndex implements source.Parser.
func (c *Client) ReadIndex(ctx context.Context, data []byte, chart string) ([]index.Entry, error) {
	return indexJob.Do(ctx, c.pool, downloadJob(data), chart)
}

// CheckChart implements source.Parser.
func (c *Client) CheckChart(ctx context.Context, data []byte) (chartfile.Metadata, error) {
	return checkJob.Do(ctx, c.pool, downloadJob(data), struct{}{})
}

// RenderTemplate runs a values template. What is wrong with the template comes as a *fault.Error.
func (c *Client) RenderTemplate(ctx context.Context, caller Caller, template string, data values.TemplateData) ([]byte, error) {
	type rendered struct {
		output []byte
		err    error
	}
	job, in := readJob(caller.Cluster, nil), templateInput{Source: template, Data: data}
	exact := key(in)
	// The data changes with every write to the Cluster, and that must not earn a template that was killed another run.
	job.Input = key(template, caller.Retry)
	if cached, found := c.templates.Get(exact); found {
		return cached.(rendered).output, cached.(rendered).err
	}
	// A template that is slow, yet within its limit, runs for every Cluster of its namespace.
	job.Shares = append(job.Shares, worker.Share{Key: "templates/" + caller.Tenant, Max: 1})
	job.Limits = worker.Limits{CPU: values.TemplateCPU, MemoryBytes: values.TemplateMemory}
	output, err := templateJob.Do(ctx, c.pool, job, in)
	if killed, ok := errors.AsType[*worker.Killed](err); ok && killed.Limit <= worker.CPU {
		limits := map[worker.Limit]error{worker.Memory: values.ErrTemplateTooLarge, worker.CPU: values.ErrTemplateTooSlow}
		err = &fault.Error{Message: limits[killed.Limit].Error()}
		if killed.Refused {
			return nil, err
		}
	}
	_, ownFault := errors.AsType[*fault.Error](err)
	small := err == nil && len(output) <= maxCachedOutput
	if small || ownFault {
		c.templates.Add(exact, rendered{output, err})
	}
	return output, err
}

// Decoder reads the revisions of the caller's release.
func (c *Client) Decoder(caller Caller) release.Decoder {
	return func(ctx context.Context, data []byte) (*release.Content, error) {
		key := readingKey(data, caller.Target.Namespace)
		if content, found := c.readings.Get(key); found {
			c.readings.Remove(key)
			return content.(*release.Content), nil
		}
		return contentJob.Do(ctx, c.pool, readJob(caller.Cluster, data), caller.Target.Namespace)
	}
}

// Values returns the values in the data of a revision's Secret.
func (c *Client) Values(ctx context.Context, caller Caller, stored []byte) (map[string]any, error) {
	return valuesJob.Do(ctx, c.pool, readJob(caller.Cluster, stored), struct{}{})
}

// Manifest returns the objects in the data of a revision's Secret, as Helm applied them.
func (c *Client) Manifest(ctx context.Context, caller Caller, stored []byte) ([]*unstructured.Unstructured, error) {
	job := readJob(caller.Cluster, stored)
	// A manifest that is too large to return must not count against the Content.
	job.Input = "manifest/" + job.Input
	return manifestJob.Do(ctx, c.pool, job, caller.Target)
}

// helmJob gives a Cluster half of the workers at most, in case its API server is slow.
func (c *Client) helmJob(caller Caller) worker.Job {
	return worker.Job{
		Shares: []worker.Share{{Key: "helm", Max: c.concurrency}, {Key: "helm/" + caller.Cluster, Max: c.half()}},
		Urgent: caller.Urgent, Owner: caller.Cluster, Cluster: caller.Config, Log: caller.Log,
	}
}

func (c *Client) half() int { return (c.concurrency + 1) / 2 }

// withChart gives large charts half of the workers at most. That bounds memory, and leaves room for a CNI.
func (c *Client) withChart(job worker.Job, caller Caller, archive *source.Archive, given *values.Values) worker.Job {
	if len(archive.Data) > largeChart {
		job.Shares = append(job.Shares, worker.Share{Key: "large", Max: c.half()})
	}
	patches, _ := json.Marshal(caller.Target.Patches) // plain data always encodes
	job.Blob, job.Input, job.Family = archive.Data, key(archive.Digest, given.Digest(), caller.Retry, string(patches)), key(archive.Digest, caller.Addon)
	job.Origin = worker.Share{Key: "chart/" + archive.Digest, Max: c.half()}
	return job
}

// trialJob keeps a fleet's plans from taking every worker, and those that nobody waits for from taking more than one.
func (c *Client) trialJob(caller Caller) worker.Job {
	job, share := c.helmJob(caller), worker.Share{Key: "trial", Max: c.half()}
	if caller.Unhurried {
		share = worker.Share{Key: "unhurried", Max: 1}
	}
	job.Shares = append(job.Shares, share)
	return job
}

// Try renders a chart as the caller's release, and changes nothing.
func (c *Client) Try(ctx context.Context, caller Caller, archive *source.Archive, trial Trial) (*Rendering, error) {
	trial.Target, trial.Connected = caller.Target, caller.Config != nil
	job := c.withChart(c.trialJob(caller), caller, archive, trial.Values)
	if trial.Show {
		// A manifest that is too large to return must not count against applying it.
		job.Input, job.Family = "show/"+job.Input, ""
	}
	return tryJob.Do(ctx, c.pool, job, trial)
}

// Documents returns the objects and hooks in the data of a revision's Secret, for comparing.
func (c *Client) Documents(ctx context.Context, caller Caller, stored []byte) (manifestdiff.Documents, error) {
	job := readJob(caller.Cluster, stored)
	job.Input = "documents/" + job.Input
	return documentsJob.Do(ctx, c.pool, job, struct{}{})
}

// Tokens returns the words that a chart spells.
func (c *Client) Tokens(ctx context.Context, caller Caller, archive *source.Archive) ([]string, error) {
	job := c.trialJob(caller)
	job.Blob, job.Input = archive.Data, key("tokens", archive.Digest)
	return tokensJob.Do(ctx, c.pool, job, struct{}{})
}

// change runs a job that changes a release, of which there is one at a time, whatever the manager has forgotten.
func change[In any](ctx context.Context, c *Client, kind worker.Kind[changeInput[In], *reading], job worker.Job, caller Caller, in In) error {
	job.Shares = append(job.Shares, worker.Share{Key: fmt.Sprintf("release/%s/%s/%s", caller.Cluster, caller.Target.Namespace, caller.Target.Name), Max: 1})
	stored, err := kind.Do(ctx, c.pool, job, changeInput[In]{Target: caller.Target, In: in})
	if stored != nil {
		c.readings.Add(string(stored.Key), stored.Content)
	}
	return err
}

// Apply begins an install or an upgrade. Like the other changes, it returns once the operation has ended or has to wait,
// with an error only if no revision records it, and does nothing if the release is no longer as the caller has seen it.
func (c *Client) Apply(ctx context.Context, caller Caller, archive *source.Archive, in Change) error {
	return change(ctx, c, applyJob, c.withChart(c.helmJob(caller), caller, archive, in.Values), caller, in)
}

// RollBack begins a rollback.
func (c *Client) RollBack(ctx context.Context, caller Caller, in Rollback) error {
	return change(ctx, c, rollBackJob, c.helmJob(caller), caller, in)
}

// Uninstall begins an uninstall, with the mark on the latest revision.
func (c *Client) Uninstall(ctx context.Context, caller Caller, mark release.Mark) error {
	return change(ctx, c, uninstallJob, c.helmJob(caller), caller, mark)
}

// Test begins the chart's tests, with the mark on the latest revision.
func (c *Client) Test(ctx context.Context, caller Caller, mark release.Mark) error {
	return change(ctx, c, testJob, c.helmJob(caller), caller, mark)
}

// Resume goes on with an operation whose wait has ended.
func (c *Client) Resume(ctx context.Context, caller Caller, in Resume) error {
	return change(ctx, c, resumeJob, c.helmJob(caller), caller, in)
}

// Fail records the latest revision as failed.
func (c *Client) Fail(ctx context.Context, caller Caller, in Failure) error {
	return change(ctx, c, failJob, c.helmJob(caller), caller, in)
}
