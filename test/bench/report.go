package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/prometheus/procfs"
)

var targets = []struct {
	key  string
	most float64
	// beside are the figures that it is made from or compared with.
	beside []string
}{
	{"hook_p99_ratio", 1.5, []string{"hook_p99_ms", "hook_baseline_p99_ms"}},
	{"resume_floor_ratio", 1.2, []string{"resume_median_s", "resume_floor_median_s", "resume_floor_1ms_median_s", "resume_p95_s", "resume_long_median_s", "resume_baseline_median_s"}},
	{"healthy_extra_calls", 0, []string{"healthy_passed_calls"}},
	{"install_cpu_ratio", 0.33, []string{"install_cpu_s", "install_baseline_cpu_s"}},
	{"chart_downloads", 1, nil},
	{"idle_writes", 0, nil},
	{"rss_mib_2000", 1024, []string{"manager_rss_mib_2000"}},
	{"growth_ratio", 1.3, []string{"large_fleet_cpu_ms_per_cluster", "small_fleet_cpu_ms_per_cluster"}},
	{"dead_fleet_ratio", 1.5, []string{"dead_fleet_open_ms", "dead_fleet_baseline_open_ms"}},
	{"large_rss_mib", 1024, []string{"large_manager_rss_mib"}},
	{"large_rss_growth", 1.5, []string{"large_tenth_rss_mib"}},
	{"large_cpu_ratio", 0.5, []string{"large_cpu_s", "large_baseline_cpu_s"}},
	{"one_namespace_ratio", 1.3, []string{"one_namespace_own_cpu_ms_per_cluster", "one_namespace_shared_cpu_ms_per_cluster", "one_namespace_scoped_cpu_ms_per_cluster"}},
	{"far_gate_round_trips", 100, []string{"far_gate_open_s"}},
	{"held_bytes_ratio", 3, []string{"held_large_mib", "held_small_mib"}},
	{"hostile_ratio", 1.5, []string{"hostile_open_ms", "hostile_baseline_open_ms"}},
}

// Report is what a run measured, and under what conditions.
type Report struct {
	Figures map[string]float64
	Sizes   Sizes
	// LoadAverage is the machine's, over the minute before the run.
	LoadAverage float64
	Scenarios   map[string]Conditions
}

// Conditions describe the run of one scenario.
type Conditions struct {
	Seconds float64 `json:"seconds"`
	// LoadAverage is taken at its end, and so includes its own load.
	LoadAverage float64 `json:"load_average"`
}

func newReport(sizes Sizes) (*Report, error) {
	load, err := loadAverage()
	return &Report{Figures: map[string]float64{}, Sizes: sizes, LoadAverage: load, Scenarios: map[string]Conditions{}}, err
}

func loadAverage() (float64, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, fmt.Errorf("the benchmarks need Linux: %w", err)
	}
	load, err := proc.LoadAvg()
	if err != nil {
		return 0, err
	}
	return load.Load1, nil
}

// Print writes the table of targets.
func (r *Report) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY\tFIGURE\tAT MOST\tRESULT\tBESIDE")
	for _, target := range targets {
		figure, measured := r.Figures[target.key]
		if !measured {
			fmt.Fprintf(table, "%s\t-\t%v\tunmeasured\t\n", target.key, target.most)
			continue
		}
		result := "met"
		if figure > target.most {
			result = "MISSED"
		}
		var beside []string
		for _, key := range target.beside {
			beside = append(beside, fmt.Sprintf("%s %v", key, r.Figures[key]))
		}
		fmt.Fprintf(table, "%s\t%v\t%v\t%s\t%s\n", target.key, figure, target.most, result, strings.Join(beside, ", "))
	}
	fmt.Fprintf(table, "\n%d cores, load average %v at the start. The Clusters of a fleet share one workload API server.\n", runtime.NumCPU(), r.LoadAverage)
	if r.Sizes != StandardSizes {
		fmt.Fprintf(table, "The sizes are %+v, but the targets are for %+v.\n", r.Sizes, StandardSizes)
	}
	return table.Flush()
}

// Write stores the report as one JSON object, with each figure under its key.
func (r *Report) Write(path string) error {
	fields := map[string]any{"sizes": r.Sizes, "cores": runtime.NumCPU(), "load_average": r.LoadAverage, "scenarios": r.Scenarios}
	for key, figure := range r.Figures {
		fields[key] = figure
	}
	data, err := json.MarshalIndent(fields, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o600)
}

func round(value float64) float64 { return math.Round(value*1000) / 1000 }

// quantile returns the sample of the nearest rank.
func quantile(samples []time.Duration, q float64) time.Duration {
	return slices.Sorted(slices.Values(samples))[int(math.Ceil(q*float64(len(samples))))-1]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
