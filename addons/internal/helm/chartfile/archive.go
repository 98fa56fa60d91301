// Package chartfile loads a packed chart within limits, and checks values against its schema.
package chartfile

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"k8s.io/utils/lru"

	"github.com/lockkeeper-capi/lockkeeper/addons/internal/fault"
	"github.com/lockkeeper-capi/lockkeeper/addons/internal/yamlsize"
	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
)

const (
	maxUnpackedBytes = 100 << 20
	maxAliasedBytes  = 4 << 20
	maxSubchartDepth = 16
)

// Metadata is what the manager knows of a chart.
type Metadata struct{ Name, Version, KubeVersion string }

// Check holds an archive to the limits, and makes sure that it is a chart that can be installed.
func Check(data []byte) (Metadata, error) {
	const invalid = v1alpha1.ReasonChartInvalid
	budget := int64(maxUnpackedBytes)
	if err := measure(bytes.NewReader(data), &budget, 0); err != nil {
		return Metadata{}, err
	}
	c, err := Load(data)
	if err != nil {
		return Metadata{}, err
	}
	if c.Metadata.Type == "library" {
		return Metadata{}, fault.Newf(invalid, "it is a library chart, which cannot be installed")
	}
	for _, dependency := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == dependency.Name }) {
			return Metadata{}, fault.Newf(invalid, "the archive lacks its dependency %.100s", dependency.Name)
		}
	}
	return Metadata{Name: c.Name(), Version: c.Metadata.Version, KubeVersion: c.Metadata.KubeVersion}, nil
}

// Load returns a new chart at each call, as Helm changes the one that it is given. The archive must have passed Check.
func Load(data []byte) (*chart.Chart, error) { return LoadWith(lru.New(1), data) }

// LoadWith is Load, and unpacks an archive only once for as long as memo keeps its files.
func LoadWith(memo *lru.Cache, data []byte) (c *chart.Chart, err error) {
	type key [sha256.Size]byte
	digest := key(sha256.Sum256(data))
	files, found := memo.Get(digest)
	if !found {
		files, err = loader.LoadArchiveFiles(bytes.NewReader(data))
	}
	if err == nil {
		c, err = loader.LoadFiles(files.([]*loader.BufferedFile))
	}
	if err != nil {
		return nil, fault.Newf(v1alpha1.ReasonChartInvalid, "the archive is not a valid chart: %v", err)
	}
	memo.Add(digest, files)
	sortSubcharts(c)
	return c, nil
}

func tooLarge(what string, limit int64) error {
	return fault.Newf(v1alpha1.ReasonChartInvalid, "%s is larger than the limit of %d MiB", what, limit>>20)
}

// sortSubcharts undoes the random order of Helm's loader, which would show in CRDs and messages.
func sortSubcharts(c *chart.Chart) {
	subcharts := slices.SortedFunc(slices.Values(c.Dependencies()), func(a, b *chart.Chart) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Metadata.Version, b.Metadata.Version))
	})
	c.SetDependencies(subcharts...)
	for _, sub := range subcharts {
		sortSubcharts(sub)
	}
}

// measure holds an archive to the limits before Helm loads it. Helm gives each packed subchart a limit of its own,
// does not count empty files, and expands any YAML alias.
func measure(packed io.Reader, budget *int64, depth int) error {
	const invalid = v1alpha1.ReasonChartInvalid
	if depth > maxSubchartDepth {
		return fault.Newf(invalid, "subcharts are nested deeper than the limit of %d", maxSubchartDepth)
	}
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return fault.Newf(invalid, "the chart or a subchart is not a gzipped tar archive")
	}
	files := tar.NewReader(&budgetReader{unzipped, budget})
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = measureFile(header, files, budget, depth)
		}
		if _, ok := errors.AsType[*fault.Error](err); *budget < 0 {
			return tooLarge("the unpacked chart", maxUnpackedBytes)
		} else if ok {
			return err
		} else if err != nil {
			return fault.Newf(invalid, "the archive is damaged: %v", err)
		}
	}
}

func measureFile(header *tar.Header, content io.Reader, budget *int64, depth int) error {
	if header.Size > loader.MaxDecompressedFileSize {
		return tooLarge(fmt.Sprintf("file %.200q", header.Name), loader.MaxDecompressedFileSize)
	}
	before := *budget
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	// A sparse file is larger than what was read for it.
	*budget = min(*budget, before-int64(len(data)))
	data = bytes.TrimPrefix(data, []byte("\ufeff"))

	name := path.Clean(strings.ReplaceAll(header.Name, `\`, "/"))
	switch base := path.Base(name); base {
	case "Chart.yaml", "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock":
		// A file of that name that does not parse may be one that Helm never reads.
		if err := yamlsize.Check(data, maxAliasedBytes); errors.Is(err, yamlsize.ErrTooLarge) {
			return fault.Newf(v1alpha1.ReasonChartInvalid, "file %.200q: %v", header.Name, err)
		}
	default:
		if path.Ext(base) == ".tgz" && path.Base(path.Dir(name)) == "charts" && strings.IndexAny(base, "_.") != 0 && !header.FileInfo().IsDir() {
			return measure(bytes.NewReader(data), budget, depth+1)
		}
	}
	return nil
}

type budgetReader struct {
	reader io.Reader
	budget *int64
}

func (r *budgetReader) Read(p []byte) (int, error) {
	if *r.budget < 0 {
		return 0, io.ErrShortBuffer
	}
	n, err := r.reader.Read(p)
	*r.budget -= int64(n)
	return n, err
}
