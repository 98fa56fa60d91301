package command

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/report"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/snapshot"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/status"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/terminal"
)

func (a *app) history() *cobra.Command {
	var selected selection
	var stages bool
	cmd := &cobra.Command{
		Use:   "history (CLUSTER | -A | -l SELECTOR)",
		Short: "List the last upgrades and addon changes, what held them, and who let them go on",
		Example: `  kubectl lockkeeper history demo --stages
  kubectl lockkeeper history -A`,
		Args: selected.orCluster(), ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.fleetHistory(cmd, &selected, stages)
			}
			c, cluster, err := a.readCluster(cmd, args[0])
			if err != nil {
				return err
			}
			approvals, err := cluster.Approvals(cmd.Context(), c)
			if err != nil {
				return err
			}
			history := status.Recall(cluster, approvals)
			return a.print(history, func(p *terminal.Printer) { history.Print(p, stages, time.Now()) })
		},
	}
	selected.addFlags(cmd)
	cmd.Flags().BoolVar(&stages, "stages", false, "Show each upgrade's timeline")
	return cmd
}

func (a *app) fleetHistory(cmd *cobra.Command, selected *selection, stages bool) error {
	if stages {
		return errors.New("--stages is for one Cluster")
	}
	c, q, err := a.connectTo(selected, nil)
	if err != nil {
		return err
	}
	clusters, err := snapshot.Read(cmd.Context(), c, q)
	if err != nil {
		return err
	}
	changes := status.Changes(clusters)
	return a.print(changes, func(p *terminal.Printer) { changes.Print(p) })
}

func (a *app) report() *cobra.Command {
	var version string
	cmd := &cobra.Command{
		Use:   "report (CLUSTER | fleetupgrade/NAME)",
		Short: "Write the evidence for a change ticket, as Markdown or JSON",
		Long: "Write the evidence for a change ticket, as Markdown or with -o json: the policies in force, every check's result,\n" +
			"the addons before and after, the actions, and who decided what.",
		Example: `  kubectl lockkeeper report demo --version v1.34.3 > CHG-1042.md
  kubectl lockkeeper report fleetupgrade/spring -o json`,
		Args: orFleetUpgrade(clusterArg(true)), ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			evidence, err := a.readReport(cmd, args, version)
			if err != nil {
				return err
			}
			return a.print(evidence, evidence.Markdown)
		},
	}
	cmd.Flags().StringVar(&version, "version", "", "Report only the upgrades to this version")
	return cmd
}

func (a *app) readReport(cmd *cobra.Command, args []string, version string) (_ report.Report, err error) {
	if version != "" {
		if version, err = fullVersion("--version", version); err != nil {
			return report.Report{}, err
		}
	}
	name := fleetUpgradeArg(args)
	if name == "" {
		c, cluster, err := a.readCluster(cmd, args[0])
		if err != nil {
			return report.Report{}, err
		}
		evidence := report.OfCluster(cluster, version, time.Now())
		return evidence, evidence.ReadMachineDecisions(cmd.Context(), c)
	}
	c, _, err := a.connect()
	if err != nil {
		return report.Report{}, err
	}
	upgrade, err := readFleetUpgrade(cmd.Context(), c, name)
	if err != nil {
		return report.Report{}, err
	}
	clusters, err := snapshot.Read(cmd.Context(), c, snapshot.Query{Selector: labels.Everything()})
	if err != nil {
		return report.Report{}, err
	}
	evidence := report.OfFleetUpgrade(upgrade, clusters, version, time.Now())
	return evidence, evidence.ReadMachineDecisions(cmd.Context(), c)
}
