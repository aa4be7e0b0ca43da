package pipelines

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/sebumi/sebumi/internal/config"
	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/git"
	"github.com/sebumi/sebumi/internal/progress"
	"github.com/sebumi/sebumi/internal/redact"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/internal/worker"
	"github.com/sebumi/sebumi/pipelines/report"
)

// run is what the stages of one pipeline share.
type run struct {
	// opts has Jobs and CacheDir filled in.
	opts    Options
	shard   shard
	working *tree.Tree
	config  *config.Config
	fetch   *fetch.Client
	secrets *redact.Set
	// only, if set, says which apps and roots to take.
	only func(name string) bool
	// history is the commit that working is of, where that is not HEAD.
	history string
	*renderers
}

// start opens the repository, runs a pipeline's body, and makes its report fit to leave the process.
func start(ctx context.Context, command string, opts Options, body func(context.Context, *run) (*report.Report, error)) (*report.Report, error) {
	r, err := open(ctx, opts)
	if err != nil {
		return nil, err
	}
	defer r.close()
	if opts.Progress != nil {
		ctx = progress.With(ctx, func(stage, subject, message string) { opts.Progress(stage, subject, r.secrets.Mask(message)) })
	}
	part, err := body(ctx, r)
	// What an interrupted stage found is not a verdict, but files that were written must be told.
	if err == nil && (part == nil || len(part.Files) == 0) {
		err = ctx.Err()
	}
	if err != nil {
		return nil, masked{err, r.secrets.Mask(err.Error())}
	}
	result := &report.Report{}
	if part != nil {
		result = part
	}
	result.Command, result.DryRun = command, opts.DryRun
	if result.Shard = opts.Shard; result.Shard != "" || result.Nightly != nil {
		result.Commit, _ = git.Run(ctx, r.working.Root(), "rev-parse", "--verify", "--quiet", "HEAD") // Outside a checkout there is none.
	}
	result.Add(r.unreadCRDs())
	r.mask(result)
	return result, nil
}

func open(ctx context.Context, opts Options) (_ *run, err error) {
	if err := opts.checkDestinations(); err != nil {
		return nil, err
	}
	if opts.Jobs < 0 {
		return nil, fault.Usage("--jobs must be at least 1")
	}
	opts.Jobs = cmp.Or(opts.Jobs, runtime.GOMAXPROCS(0))
	if opts.CacheDir == "" {
		home, _ := os.UserCacheDir() // A container may have no home.
		opts.CacheDir = cmp.Or(os.Getenv("SEBUMI_CACHE_DIR"), filepath.Join(cmp.Or(home, os.TempDir()), "sebumi"))
	}
	r := &run{opts: opts, secrets: &redact.Set{}}
	r.secrets.AddEnviron(os.Environ())
	pool := worker.NewPool(opts.Jobs)
	defer func() {
		if err != nil {
			pool.Close()
		}
	}()
	// With a cache, a run may need no worker at all.
	if opts.NoCache {
		for range min(opts.Jobs, 2) {
			pool.Warm()
		}
	}
	if r.opts.CacheDir, err = filepath.Abs(opts.CacheDir); err != nil {
		return nil, err
	}
	if r.shard, err = parseShard(opts.Shard); err != nil {
		return nil, err
	}
	if r.working, err = tree.Dir(ctx, cmp.Or(opts.Dir, ".")); err != nil {
		return nil, err
	}
	if r.config, err = config.Load(r.working); err != nil {
		return nil, err
	}
	if opts.Env != "" {
		if _, err := r.config.Environment(opts.Env); err != nil {
			return nil, err
		}
	}
	r.fetch = fetch.New(fetch.Options{CacheDir: r.opts.CacheDir, NoCache: opts.NoCache, Offline: opts.Offline, Mirrors: r.config.Mirrors})
	r.renderers = newRenderers(ctx, r, pool)
	return r, nil
}

// input finds a path that the user gave. People write it from where they stand or, as for git, from the directory of -C.
func (r *run) input(name string) string {
	if _, err := os.Stat(name); err != nil && !filepath.IsAbs(name) && r.opts.Dir != "" {
		return filepath.Join(r.opts.Dir, name)
	}
	return name
}

// selects reports whether --env and --shard leave an app or a root to this run.
func (r *run) selects(name, environment string) bool {
	return r.shard.has(name) && (r.only == nil || r.only(name)) && (r.opts.Env == "" || r.opts.Env == environment)
}

// masked is an error with the secrets taken out of its text.
type masked struct {
	error
	text string
}

func (m masked) Error() string { return m.text }
func (m masked) Unwrap() error { return m.error }

// mask is the last guard: a stage masks what it knows, and this masks what only another stage learnt.
func (r *run) mask(result *report.Report) {
	texts := []*string{}
	for i := range result.Findings {
		f := &result.Findings[i]
		texts = append(texts, &f.Message, &f.Fix, &f.Source)
		for j := range f.Evidence {
			texts = append(texts, &f.Evidence[j].Text)
		}
	}
	for i := range result.Skipped {
		texts = append(texts, &result.Skipped[i].Why)
	}
	for i := range result.Updates {
		texts = append(texts, &result.Updates[i].Why)
	}
	for i := range result.PullRequests {
		texts = append(texts, &result.PullRequests[i].Why)
	}
	for i := range result.Files {
		texts = append(texts, &result.Files[i].Patch)
	}
	for _, text := range texts {
		*text = r.secrets.Mask(*text)
	}
	for i, attachment := range result.Attachments {
		result.Attachments[i].Content = []byte(r.secrets.Mask(string(attachment.Content)))
	}
}

// findingOf turns an error into a finding, with its place if it has one.
func findingOf(rule string, severity report.Severity, app string, err error) report.Finding {
	finding := report.Finding{Rule: rule, Severity: severity, App: app, Message: err.Error()}
	if at, ok := errors.AsType[*fault.Located](err); ok {
		finding.File, finding.Line = at.File, at.Line
		if at.Error() == finding.Message {
			finding.Message = at.Err.Error()
		}
	}
	return finding
}
