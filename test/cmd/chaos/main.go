// Command chaos upgrades clusters under faults, and exits 0 only if every upgrade finished and no promise was broken.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/lockkeeper-capi/lockkeeper/test/chaos"
	"github.com/lockkeeper-capi/lockkeeper/test/tools"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	shape := chaos.Shape{Kinds: chaos.Kinds()}
	seed := flag.Uint64("seed", 1, "Decides the upgrades and their faults.")
	flag.IntVar(&shape.Runs, "runs", 50, "How many upgrades to run.")
	flag.IntVar(&shape.Clusters, "clusters", 8, "How many clusters are upgraded at once.")
	flag.IntVar(&shape.FaultsPerRun, "faults", 3, "How many faults strike each upgrade.")
	flag.DurationVar(&shape.LongestFault, "longest-fault", 20*time.Second, "How long a fault may last.")
	broken := flag.Bool("broken-gate", false, "Turn every hold into a pass on its way to Cluster API. The run should then fail.")
	tryObserver := flag.Bool("try-observer", false, "Play a fixed plan that breaks promises, and fail unless the observer reports each break.")
	output := flag.String("output", "bin/chaos.json", "Where to write the figures.")
	flag.Parse()
	if shape.Runs < 1 || shape.Clusters < 1 || shape.LongestFault <= time.Second {
		return errors.New("-runs and -clusters must be at least 1, and -longest-fault above 1s")
	}
	versions, err := tools.Versions()
	if err != nil {
		return err
	}
	if shape.Versions = len(versions); shape.Versions < 2 {
		return fmt.Errorf("it takes two Kubernetes versions, and only %v are installed: run `make tools`", versions)
	}

	plan := chaos.NewPlan(*seed, shape)
	for i := range plan {
		plan[i].BrokenGate = *broken
	}
	if *tryObserver {
		plan = chaos.BrokenPlan()
	}
	report, failure := chaos.Run(ctx, plan, os.Stdout)
	figures, err := json.MarshalIndent(struct {
		Seed uint64 `json:"seed"`
		chaos.Report
	}{*seed, report}, "", "  ")
	if err != nil {
		return err
	}
	fmt.Printf("seed %d: %d runs, %d faults, %d violations in %d s; see %s\n", *seed, report.Runs, report.Faults, report.Violations, report.Seconds, *output)
	switch missed := report.Missed(); {
	case *tryObserver && len(missed) > 0:
		failure = errors.Join(failure, fmt.Errorf("the observer did not report %q", missed))
	case !*tryObserver && report.Violations > 0:
		failure = errors.Join(failure, errors.New("a promise was broken; the same flags replay the same plan"))
	}
	return errors.Join(failure, os.WriteFile(*output, append(figures, '\n'), 0o600))
}
