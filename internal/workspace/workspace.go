// Package workspace holds one opened repository: its settings, its trees, and the fetcher, caches and workers
// that the stages of a run share.
package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/cluster"
	"github.com/sebumi/sebumi/internal/config"
	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/git"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/redact"
	"github.com/sebumi/sebumi/internal/render/kustomize"
	"github.com/sebumi/sebumi/internal/scratch"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/internal/worker"
)

// Options say which repository to open, and what a run may use. The zero value opens the current directory.
type Options struct {
	Dir              string
	Offline, NoCache bool
	// Jobs and CacheDir get their defaults in Open.
	Jobs     int
	CacheDir string
	// KeyFile holds the private key of PipeCD's encrypted secrets.
	KeyFile string
}

// Workspace is an opened repository. It is safe for concurrent use, and must be closed.
type Workspace struct {
	Options
	// Start is the directory of the repository that a run was started in, if the repository was found above it.
	Start string
	// Working is the working tree, and Config its settings.
	Working *tree.Tree
	Config  *config.Config
	Fetch   *fetch.Client
	// Clusters keeps a cluster between the run's rehearsals. Passed remembers those that passed between runs, and may be nil.
	Clusters cluster.Pool
	Passed   *cache.Disk
	// Snapshots describe the real clusters of the environments that have one.
	Snapshots map[string]*model.Snapshot
	Secrets   *redact.Set
	Pool      *worker.Pool
	Builder   *kustomize.Builder

	remotes func() []string
	// views maps each *tree.Tree to its *view.
	views sync.Map
	// unreadCRDs maps each entry of render.crds that could not be read to its error.
	unreadCRDs sync.Map
}

// These bound the bytes of remembered builds and rehearsals.
const maxBuilds, maxPassed = 512 << 20, 64 << 20

// Open reads the working tree and its settings.
func Open(ctx context.Context, opts Options) (_ *Workspace, err error) {
	if opts.Jobs < 0 {
		return nil, fault.Usage("--jobs must be at least 1")
	}
	opts.Jobs = cmp.Or(opts.Jobs, runtime.GOMAXPROCS(0))
	home, _ := os.UserCacheDir() // A container may have no home.
	opts.CacheDir = cmp.Or(opts.CacheDir, os.Getenv("SEBUMI_CACHE_DIR"), filepath.Join(cmp.Or(home, os.TempDir()), "sebumi"))
	if opts.CacheDir, err = filepath.Abs(opts.CacheDir); err != nil {
		return nil, err
	}
	var start string
	if opts.Dir == "" {
		if opts.Dir = Locate(ctx, ""); opts.Dir != "" {
			start = strings.TrimPrefix(git.Prefix(ctx, "."), git.Prefix(ctx, opts.Dir))
		}
	}
	w := &Workspace{Start: start, Options: opts, Secrets: &redact.Set{}, Pool: worker.NewPool(opts.Jobs)}
	w.Secrets.AddEnviron(os.Environ())
	defer func() {
		if err != nil {
			w.Close()
		}
	}()
	// With a cache, a run may need no worker at all.
	if opts.NoCache {
		for range min(opts.Jobs, 2) {
			w.Pool.Warm()
		}
	}
	_, _ = scratch.Sweep() // `sebumi clean` reports what cannot be removed.
	if w.Working, err = tree.Dir(ctx, cmp.Or(opts.Dir, ".")); err != nil {
		return nil, err
	}
	if w.Config, err = config.Load(w.Working); err != nil {
		return nil, err
	}
	if err := w.readSnapshots(); err != nil {
		return nil, err
	}
	w.Fetch = fetch.New(fetch.Options{CacheDir: opts.CacheDir, NoCache: opts.NoCache, Offline: opts.Offline,
		Mirrors: w.Config.Mirrors})
	if !opts.NoCache {
		w.Pool.Replies = cache.Open(filepath.Join(opts.CacheDir, "builds"), cache.ProgramID(), maxBuilds)
		w.Passed = cache.Open(filepath.Join(opts.CacheDir, "rehearsals"), cache.ProgramID(), maxPassed)
		learnt, _ := w.Pool.Replies.Read(w.factsKey())
		w.Working.Recall(learnt)
	}
	w.Builder = kustomize.New(kustomize.Options{Fetch: w.Fetch, Pool: w.Pool})
	w.remotes = sync.OnceValue(func() []string { return w.readRemotes(ctx) })
	return w, nil
}

// Close ends the workers, and stores what the run has learnt of the files.
func (w *Workspace) Close() {
	w.Clusters.Close()
	w.Pool.Close()
	if w.Pool.Replies != nil {
		if learnt := w.Working.Learnt(); learnt != nil {
			w.Pool.Replies.Write(w.factsKey(), learnt)
		}
	}
}

func (w *Workspace) factsKey() cache.Key { return cache.NewHasher("facts", w.Working.Root()).Key() }

// Cache is the directory that programs may keep downloads in, or "" if the run has no cache.
func (w *Workspace) Cache() string {
	if w.NoCache {
		return ""
	}
	return w.CacheDir
}

// Input finds a path that the user gave. People write it from where they stand or, as for git, from the directory of -C.
func (w *Workspace) Input(name string) string {
	if _, err := os.Stat(name); err != nil && !filepath.IsAbs(name) && w.Dir != "" {
		return filepath.Join(w.Dir, name)
	}
	return name
}
