// Package replay reviews past commits, each against its parent, and tells what became of the faults that it finds.
package replay

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/fault/skipped"
	"github.com/sebumi/sebumi/internal/progress"
	"github.com/sebumi/sebumi/internal/prose"
	"github.com/sebumi/sebumi/internal/review"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/internal/workspace"
	"github.com/sebumi/sebumi/pipelines/report"
)

// Options say which commits to review, and how. The review's shard picks commits, and its cluster, if any, rehearses them.
type Options struct {
	review.Options
	// Range is a range of git's, or the newest commit. Commits is the most to take of it.
	Range   string
	Commits int
}

type replayer struct {
	*workspace.Workspace
	opts   review.Options
	stages []review.Stage
	result *report.Report
	// watched are the reviewed commits that a later one may yet revert or fix.
	watched []*watch
}

// Run reviews the commits from the oldest on. When ctx ends, it returns what it has.
func Run(ctx context.Context, w *workspace.Workspace, opts Options) (*report.Report, error) {
	commits, err := listCommits(ctx, w.Working.Root(), opts.Range, opts.Commits)
	if err != nil {
		return nil, err
	}
	// A shard takes neighbouring commits, which share their work, and looks at the later ones only for fixes.
	count := max(opts.Shard.Count, 1)
	first, end := len(commits)*opts.Shard.Index/count, len(commits)*(opts.Shard.Index+1)/count
	r := &replayer{Workspace: w, opts: opts.Options, stages: []review.Stage{review.Render, review.Check}}
	r.opts.Shard, r.opts.Past, r.result = workspace.Shard{}, true, &report.Report{Replay: &report.Replay{Commits: []report.Commit{}}}
	if opts.Verify.Cluster != "" {
		r.stages = append(r.stages, review.Verify)
	}
	defer progress.Done(ctx, "replay", "")
	err = r.walk(ctx, commits[first:], end-first)
	if left := end - first - len(r.result.Replay.Commits); ctx.Err() != nil {
		r.result.Add(skipped.Inconclusive("replay", report.ReasonInterrupted,
			"interrupted, with "+prose.Count(left, "commit")+" to go"))
		return r.result, nil
	}
	if len(commits) == 0 {
		r.result.Add(skipped.Inconclusive("replay", report.ReasonNothingFound,
			"no commit of the range has a parent here; a shallow checkout needs `fetch-depth: 0`"))
	}
	return r.result, err
}

// walk reviews the first of some commits, and looks at the rest only for fixes. It finds the apps of the next commit
// while it reviews one.
func (r *replayer) walk(ctx context.Context, commits []commit, own int) error {
	if len(commits) == 0 {
		return nil
	}
	quiet := progress.With(ctx, func(_, _, _ string) {})
	base, err := r.Working.Revision(quiet, commits[0].parent)
	if err != nil {
		return err
	}
	r.Date(base, commits[0].time)
	var ahead sync.WaitGroup
	defer ahead.Wait()
	open := func(after *tree.Tree, i int) func() (*tree.Tree, error) {
		opened := sync.OnceValues(func() (*tree.Tree, error) {
			t, err := after.Next(quiet, commits[i].ID)
			if err == nil {
				r.Date(t, commits[i].time)
			}
			return t, err
		})
		ahead.Go(func() {
			if t, err := opened(); err == nil && i < own {
				_, _ = r.Model(quiet, t) // The review meets the same error.
			}
		})
		return opened
	}
	next := open(base, 0)
	for i, c := range commits {
		progress.Say(ctx, "replay", "", "%d of %d: %.8s %s", min(i+1, own), own, c.ID, c.Subject)
		head, err := next()
		if err != nil {
			return err
		}
		if i+1 < len(commits) {
			next = open(head, i+1)
		}
		if err := r.step(quiet, c, base, head, i < own); err != nil {
			return err
		}
		base = head
	}
	return nil
}

// step goes on by one commit.
func (r *replayer) step(ctx context.Context, c commit, base, head *tree.Tree, own bool) error {
	if err := r.followUp(ctx, c, head, tree.Changed(base, head)); err != nil {
		return err
	}
	if own {
		if err := r.review(ctx, c, base, head); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(r.watched, func(w *watch) bool { return w.base == base && len(w.errors) > 0 }) {
		r.Forget(base)
	}
	return nil
}

func (r *replayer) review(ctx context.Context, c commit, base, head *tree.Tree) error {
	opts := r.opts
	opts.Allowed, opts.Date = r.Allowances(ctx, c.parent, c.ID), c.time
	one := review.New(r.Workspace, base, head, opts)
	result, err := one.Run(ctx, r.stages...)
	if ctx.Err() != nil || errors.Is(err, fault.ErrUsage) {
		return errors.Join(ctx.Err(), err)
	} else if err != nil {
		result = &report.Report{}
		result.Add(skipped.Failed("review", err))
	}
	entry, watched := c.Commit, &watch{index: len(r.result.Replay.Commits), commit: c, base: base, files: one.Files, reads: one.Files}
	entry.Verdict, entry.Apps = result.Verdict, len(result.Apps)
	for _, skip := range result.Skipped {
		replaceable := entry.Why == "" || entry.Reason == report.ReasonOffline || entry.Reason == report.ReasonUnavailable
		if skip.Inconclusive && entry.Verdict == report.Inconclusive && replaceable {
			entry.Reason, entry.Why = skip.Reason, skip.What+": "+prose.FirstLine(skip.Why)
		}
	}
	entry.Settings = settingsFor(result)
	for _, f := range result.Findings {
		if f.Severity != report.Error {
			entry.Warnings++
			continue
		}
		watched.errors = append(watched.errors, f)
		if app := one.Change.Head.App(f.App); app != nil {
			watched.reads = slices.Concat(watched.reads, app.Reads, []string{app.File})
		}
		// The fault is in the past, and does not fail the replay. The whole logs of so many commits are not kept.
		f.Severity, f.Commit, f.Evidence = report.Warning, c.ID, slices.Clone(f.Evidence)
		for i := range f.Evidence {
			f.Evidence[i].Attachment = ""
		}
		r.result.Findings = append(r.result.Findings, f)
	}
	r.result.Add(&report.Report{Depth: result.Depth})
	r.result.Replay.Commits, r.watched = append(r.result.Replay.Commits, entry), append(r.watched, watched)
	return nil
}

// settingsFor lists what would let more of a commit be judged.
func settingsFor(result *report.Report) (settings []string) {
	for _, c := range result.Coverage {
		if c.Reason == report.ReasonNoSchema {
			settings = append(settings, "render.crds: name the CRDs of the kinds that have no schema")
		}
	}
	for _, skip := range result.Skipped {
		if !skip.Inconclusive {
			continue
		}
		place := path.Dir(skip.What)
		if i := slices.IndexFunc(result.Apps, func(app report.App) bool { return app.Name == skip.What }); i >= 0 {
			place = result.Apps[i].Path
		}
		switch skip.Reason {
		case report.ReasonOffline:
			settings = append(settings, "run without --offline")
		case report.ReasonUnavailable:
			settings = append(settings, "mirrors: reach the upstreams that do not answer")
		case report.ReasonNoCredentials:
			settings = append(settings, "log in to the private upstreams with git or Docker")
		case report.ReasonNoCluster:
			settings = append(settings, "install what `sebumi doctor` names")
		default:
			if place != "" && place != "." {
				settings = append(settings, fmt.Sprintf("ignore: [%q]", place))
			}
		}
	}
	slices.Sort(settings)
	return slices.Compact(settings)
}
