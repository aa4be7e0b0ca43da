// Package pipelines holds sebumi's pipeline functions. Each takes Options and returns a report.
//
// An error means that no verdict was reached. A change at fault is no error: it is a report whose verdict is fail.
//
// # Workers
//
// kustomize, Helm and ytt keep global state and cannot be cancelled, so they run in copies of the calling program.
// Such a copy is started with the variable SEBUMI_WORKER. When that is set, this package's initialisation serves the job
// and exits, before the program's main function runs. The init functions of other packages may run in the copy too,
// so they should have no effect outside the process. Without the variable, importing this package starts nothing.
package pipelines

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/manifests"
	"github.com/sebumi/sebumi/internal/nightly"
	"github.com/sebumi/sebumi/internal/publish"
	"github.com/sebumi/sebumi/internal/review"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/internal/upgrade"
	"github.com/sebumi/sebumi/internal/workspace"
	"github.com/sebumi/sebumi/pipelines/report"
)

// ErrUsage matches the errors that wrong options or a wrong sebumi.yaml cause.
var ErrUsage = fault.ErrUsage

// Options are what all pipelines take. The zero value works on the current directory.
type Options struct {
	// Dir is the repository. Nothing outside it is read. Empty means the current directory or, if that is an overlay
	// that needs files above it, the repository that holds it.
	Dir string
	// Env limits the run to one environment.
	Env string
	// Offline forbids every connection to an upstream.
	Offline bool
	// Jobs is how many builds or plans run at once. Zero means one for each core.
	Jobs int
	// Shard, as "I/N", limits the run to one of N parts of the work.
	Shard string
	// CacheDir holds downloads and builds. Empty means sebumi's folder in the user's cache directory.
	CacheDir string
	// NoCache neither reads nor writes that cache.
	NoCache bool
	// Deadline ends the run after that long, as the end of its context does. Zero means never. A pipeline that judges
	// then still returns a report, which is inconclusive unless it has failed already.
	Deadline time.Duration

	// Base is the git revision to compare with. Empty means the merge base with the default branch.
	Base string
	// BaseDir is a directory to compare with instead.
	BaseDir string
	// NoBase treats everything as new.
	NoBase bool
	// All takes every app and root, affected or not.
	All bool
	// Strict makes the result inconclusive if anything that changes is unverified or not deployed.
	Strict bool

	// DryRun reports the edits without writing them.
	DryRun bool
	// Fix makes Upgrade, Promote and Review write the repairs with which the whole review passes.
	Fix bool

	List    ListOptions
	Bump    BumpOptions
	Render  RenderOptions
	Plan    PlanOptions
	Verify  VerifyOptions
	Upgrade UpgradeOptions
	Promote PromoteOptions
	Nightly NightlyOptions
	Replay  ReplayOptions
	GitHub  GitHubOptions

	// Progress is told, from any goroutine, what a subject is doing in a stage. An empty message means that it is done.
	Progress func(stage, subject, message string)
	// Found is given the errors and the new warnings of the static stages, before Terraform or a cluster is waited for.
	// The report has them too.
	Found func([]report.Finding)
}

func (o Options) check() error {
	if o.Deadline < 0 {
		return fault.Usage("--deadline cannot be negative")
	}
	_, err := workspace.ParseShard(o.Shard)
	return errors.Join(
		err,
		tree.CheckDestination(o.Dir, "--out", o.Render.Out),
		tree.CheckDestination(o.Dir, "--save-versions", o.Bump.SaveVersions),
		tree.CheckDestination(o.Dir, "--cache-dir", cmp.Or(o.CacheDir, os.Getenv("SEBUMI_CACHE_DIR"))),
	)
}

func (o Options) selection() workspace.Selection {
	shard, _ := workspace.ParseShard(o.Shard) // check has seen it.
	return workspace.Selection{Env: o.Env, Shard: shard}
}

func (o Options) review() review.Options {
	return review.Options{
		Selection: o.selection(), All: o.All, Terraform: o.Plan.Terraform, Values: o.Plan.Values,
		Verify: review.VerifyOptions(o.Verify),
	}
}

func (o Options) upgrade() upgrade.Options {
	return upgrade.Options{
		Options: o.review(), Choose: upgrade.BumpOptions(o.Bump), Promote: upgrade.PromoteOptions(o.Promote),
		Onward: o.Upgrade.Promote, DryRun: o.DryRun, Strict: o.Strict, Fix: o.Fix,
	}
}

func (o Options) manifests() manifests.Options {
	return manifests.Options{Selection: o.selection(), Paths: o.Render.Paths, Stock: o.Render.Stock, Out: o.Render.Out}
}

func (o Options) job() publish.Job {
	return publish.Job{Dir: workspace.Locate(context.Background(), o.Dir), Env: o.Env, Shard: o.Shard}
}

func (o Options) tracking() nightly.TrackOptions {
	return nightly.TrackOptions{Job: o.job(), Previous: o.Nightly.Previous, Issue: o.GitHub.Issue, DryRun: o.DryRun}
}
