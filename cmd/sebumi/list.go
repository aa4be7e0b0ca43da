package main

import (
	"github.com/spf13/cobra"

	"github.com/sebumi/sebumi/pipelines"
)

func (c *cli) list() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show apps, Terraform roots, environments and pins",
		Long: `List shows what sebumi finds in the repository, why it found each thing, and what it
could not resolve. It is the first command to run on a repository.`,
		Example: `  sebumi list
  sebumi list --pins --env staging
  sebumi list --offline --format json`,
		Args: cobra.NoArgs,
		RunE: c.runs(pipelines.List),
	}
	cmd.Flags().BoolVar(&c.opts.List.Pins, "pins", false, "list only the pins, without rendering every app")
	return cmd
}
