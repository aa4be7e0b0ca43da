package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sebumi/sebumi/pipelines"
	"github.com/sebumi/sebumi/pipelines/report"
)

func (c *cli) report() *cobra.Command {
	merge := &cobra.Command{
		Use:   "merge PATH...",
		Short: "Join the reports of a run's shards",
		Long: `Merge joins reports, each given as its report.json or the directory that holds it, and exits
as one run would have. A shard that is missing, repeated or of another commit makes the result
inconclusive. Given one report, it prints that in another format.`,
		Example: `  sebumi report merge shard-1 shard-2 --report tonight --issue
  sebumi report merge tonight/report.json --format markdown`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return c.run(cmd.Context(), func(ctx context.Context, opts pipelines.Options) (*report.Report, error) {
				return pipelines.Merge(ctx, opts, paths...)
			})
		},
	}
	c.trackingFlags(merge)
	cmd := &cobra.Command{
		Use: "report", Short: "Work with saved reports", Example: merge.Example, Args: cobra.NoArgs,
		// Without a body, cobra would take a misspelt subcommand for a call for help, and exit 0.
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(merge)
	return cmd
}
