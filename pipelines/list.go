package pipelines

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sebumi/sebumi/internal/manifests"
	"github.com/sebumi/sebumi/internal/upgrade"
	"github.com/sebumi/sebumi/internal/workspace"
	"github.com/sebumi/sebumi/pipelines/report"
)

// ListOptions are for List.
type ListOptions struct {
	// Pins lists only the pins. That is quicker, since it renders only the apps that decide what a pin is.
	Pins bool
}

// List reports the apps, roots and pins of the repository. It judges nothing, so a broken app is a warning.
func List(ctx context.Context, opts Options) (*report.Report, error) {
	return start(ctx, "list", opts, func(ctx context.Context, w *workspace.Workspace) (*report.Report, error) {
		var group errgroup.Group
		result, pins := &report.Report{}, &report.Report{}
		if !opts.List.Pins {
			group.Go(func() (err error) { result, err = manifests.List(ctx, w, opts.selection()); return err })
		}
		group.Go(func() (err error) { pins, err = upgrade.New(w, opts.upgrade()).ListPins(ctx); return err })
		if err := group.Wait(); err != nil {
			return nil, err
		}
		result.Add(pins)
		workspace.QuoteLines(w.Working, result.Findings)
		return result, nil
	})
}
