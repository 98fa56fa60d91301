package command

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/terminal"
)

// fleetUpgradeFlags are those of upgrade.
type fleetUpgradeFlags struct {
	selection
	version, namespaces string
	suspend, dryRun     bool
}

func (a *app) upgrade() *cobra.Command {
	f := &fleetUpgradeFlags{}
	cmd := &cobra.Command{
		Use:   "upgrade NAME --version VERSION [-A] [-l SELECTOR]",
		Short: "Upgrade many Clusters, each when its turn has come",
		Long: "Create a FleetUpgrade, which gives each Cluster the version when its turn has come, it has permission, and its dry run is clean.\n" +
			"If one of that name exists, --version retargets it and --suspend stops or resumes it.",
		Example: `  kubectl lockkeeper upgrade spring --version v1.34.3 -A -l env=production
  kubectl lockkeeper upgrade spring --suspend
  kubectl lockkeeper status fleetupgrade/spring`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, namespace, err := a.connect()
			if err != nil {
				return err
			}
			spec, err := f.spec(namespace)
			if err != nil {
				return err
			}
			upgrade, outcome := &v1alpha1.FleetUpgrade{}, ""
			switch err = c.Get(cmd.Context(), client.ObjectKey{Name: args[0]}, upgrade); {
			case err == nil:
				outcome, err = f.edit(cmd, c, upgrade, spec)
			case !apierrors.IsNotFound(err):
			case spec.Version == "":
				err = errors.New("there is no FleetUpgrade " + args[0] + ": give --version to create it")
			default:
				upgrade = &v1alpha1.FleetUpgrade{ObjectMeta: metav1.ObjectMeta{Name: args[0]}, Spec: spec}
				upgrade.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("FleetUpgrade"))
				outcome, err = create(cmd.Context(), c, upgrade, f.dryRun)
			}
			if err != nil {
				return err
			}
			return a.print(upgrade, func(p *terminal.Printer) {
				p.Printf(terminal.Plain, "FleetUpgrade %s to %s %s.", upgrade.Name, upgrade.Spec.Version, outcome)
				p.Verbatim(0, terminal.Plain.Of("To follow it: "+a.kubectl().Command("", "lockkeeper", "status", "fleetupgrade/"+upgrade.Name, "--watch")))
			})
		},
	}
	f.addFlags(cmd)
	cmd.Flags().StringVar(&f.version, "version", "", "The Kubernetes version to go to")
	cmd.Flags().StringVar(&f.namespaces, "namespace-selector", "", "Select the namespaces that match this label selector")
	cmd.Flags().BoolVar(&f.suspend, "suspend", false, "Give no further Cluster the version. --suspend=false goes on")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "Change nothing. With -o yaml, print the FleetUpgrade for Git")
	return cmd
}

func (f *fleetUpgradeFlags) spec(namespace string) (spec v1alpha1.FleetUpgradeSpec, _ error) {
	var errs [3]error
	spec.Suspend = f.suspend
	if f.version != "" {
		spec.Version, errs[0] = fullVersion("--version", f.version)
	}
	spec.ClusterSelector, errs[1] = parseSelector("--selector", f.selector)
	namespaces := f.namespaces
	if !f.all && namespaces == "" {
		namespaces = corev1.LabelMetadataName + "=" + namespace
	}
	spec.NamespaceSelector, errs[2] = parseSelector("--namespace-selector", namespaces)
	return spec, errors.Join(errs[:]...)
}

// edit never changes the selectors, since a flag that was left out would widen them.
func (f *fleetUpgradeFlags) edit(cmd *cobra.Command, c client.Client, upgrade *v1alpha1.FleetUpgrade, given v1alpha1.FleetUpgradeSpec) (outcome string, _ error) {
	selects := f.all || f.selector != "" || f.namespaces != ""
	// A namespace alone may come from an alias, and must not stand in the way of a suspension.
	retargetsHere := given.Version != "" && cmd.Flags().Changed("namespace")
	otherNamespaces := (selects || retargetsHere) && !equality.Semantic.DeepEqual(given.NamespaceSelector, upgrade.Spec.NamespaceSelector)
	if otherNamespaces || selects && !equality.Semantic.DeepEqual(given.ClusterSelector, upgrade.Spec.ClusterSelector) {
		return "", errors.New("FleetUpgrade " + upgrade.Name + " exists, and selects other Clusters: choose another name, or edit it with kubectl")
	}
	patch := client.MergeFromWithOptions(upgrade.DeepCopy())
	if given.Version != "" {
		upgrade.Spec.Version = given.Version
	}
	if cmd.Flags().Changed("suspend") {
		upgrade.Spec.Suspend = given.Suspend
	}
	outcome = "goes on"
	if upgrade.Spec.Suspend {
		outcome = "is suspended. Clusters that have the version go on"
	}
	if f.dryRun {
		outcome = "would be changed"
	} else if err := c.Patch(cmd.Context(), upgrade, patch); err != nil {
		return "", err
	}
	upgrade.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("FleetUpgrade"))
	upgrade.ManagedFields = nil
	return outcome, nil
}

func readFleetUpgrade(ctx context.Context, c client.Reader, name string) (*v1alpha1.FleetUpgrade, error) {
	upgrade := &v1alpha1.FleetUpgrade{}
	return upgrade, c.Get(ctx, client.ObjectKey{Name: name}, upgrade)
}
