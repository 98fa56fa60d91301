package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockkeeper-capi/lockkeeper/api/v1alpha1"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/discover"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/snapshot"
	"github.com/lockkeeper-capi/lockkeeper/cmd/kubectl-lockkeeper/internal/terminal"
	"github.com/lockkeeper-capi/lockkeeper/internal/kubeconfig"
)

func (a *app) discover() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "discover CLUSTER",
		Short: "List what runs in a workload cluster, and print ObservedAddons for it",
		Long: "List a workload cluster's Helm releases and other workloads, with their owners, and print an ObservedAddon for each.\n" +
			"It applies nothing: the ObservedAddons go to standard output, and the list to standard error.\n" +
			"Unlike the other commands, it connects to the workload cluster.",
		Example: "  kubectl lockkeeper discover demo > observed.yaml",
		Args:    clusterArg(true), ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			management, namespace, err := a.connect()
			if err != nil {
				return err
			}
			cluster, err := snapshot.ReadOne(cmd.Context(), management, namespace, args[0])
			if err != nil {
				return err
			}
			workload, err := connectWorkload(cmd.Context(), management, cluster.Cluster, file)
			if err != nil {
				return err
			}
			facts, err := discover.Read(cmd.Context(), cluster.Cluster, management, workload, a.warn)
			if err != nil {
				return err
			}
			// The record has the names of this Cluster's addons even for a caller who may not list them.
			for _, addon := range cluster.Gate.Status.Addons {
				facts.Taken = append(facts.Taken, addon.Name)
			}
			if !metav1.HasLabel(cluster.ObjectMeta, clusterv1.ClusterNameLabel) {
				a.warn("the ObservedAddons select the Cluster by the label " + clusterv1.ClusterNameLabel + ", which it lacks")
			}
			result := discover.Describe(facts, namespace, v1alpha1.ClusterSelector{MatchLabels: map[string]v1alpha1.LabelValue{clusterv1.ClusterNameLabel: v1alpha1.LabelValue(cluster.Name)}})
			return a.printObserved(result)
		},
	}
	cmd.Flags().StringVar(&file, "workload-kubeconfig", "", "A kubeconfig for the workload cluster (default: the Cluster's Secret)")
	return cmd
}

// printObserved is not shared with import, since make compat finds what is printed by its static type.
func (a *app) printObserved(result discover.Result) error {
	defer result.PrintFound(terminal.New(a.ErrOut))
	if a.format != "" {
		return a.print(result, nil)
	}
	for _, addon := range result.Items {
		fmt.Fprintln(a.Out, "---")
		if err := terminal.YAML(a.Out, addon); err != nil {
			return err
		}
	}
	return nil
}

func connectWorkload(ctx context.Context, management client.Reader, cluster client.Object, file string) (client.Client, error) {
	var config *rest.Config
	var err error
	if file != "" {
		config, err = clientcmd.BuildConfigFromFlags("", file)
	} else {
		secret := &corev1.Secret{}
		if err = management.Get(ctx, kubeconfig.SecretOf(cluster), secret); err == nil {
			config, err = kubeconfig.Parse(secret.Data["value"])
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the workload cluster's kubeconfig: %w", err)
	}
	config.QPS, config.Burst = 50, 100
	return client.New(config, client.Options{})
}
