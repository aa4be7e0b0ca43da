// Package pipelines holds sebumi's pipeline functions. Each takes Options and returns a report.
//
// An error means that no verdict was reached. A change at fault is no error: it is a report whose verdict is fail.
// Some stages run in copies of the calling program, which this package's initialisation turns into workers.
package pipelines

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"strconv"
	"strings"

	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/tree"
)

// ErrUsage matches the errors that wrong options or a wrong sebumi.yaml cause.
var ErrUsage = fault.ErrUsage

// Options are what all pipelines take. The zero value works on the current directory.
type Options struct {
	// Dir is the repository. Nothing outside it is read.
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

	// Base is the git revision to compare with. Empty means the merge base with the default branch.
	Base string
	// BaseDir is a directory to compare with instead.
	BaseDir string
	// NoBase treats everything as new.
	NoBase bool
	// All takes every app and root, affected or not.
	All bool

	// DryRun reports the edits without writing them.
	DryRun bool

	Bump    BumpOptions
	Render  RenderOptions
	Plan    PlanOptions
	Verify  VerifyOptions
	Upgrade UpgradeOptions
	Promote PromoteOptions
	Nightly NightlyOptions
	GitHub  GitHubOptions

	// Progress is told, from any goroutine, what a subject is doing in a stage. An empty message means that it is done.
	Progress func(stage, subject, message string)
}

func (o Options) checkDestinations() error {
	return errors.Join(
		tree.CheckDestination(o.Dir, "--out", o.Render.Out),
		tree.CheckDestination(o.Dir, "--save-versions", o.Bump.SaveVersions),
		tree.CheckDestination(o.Dir, "--cache-dir", cmp.Or(o.CacheDir, os.Getenv("SEBUMI_CACHE_DIR"))),
	)
}

// shard is part index of count, counted from 1.
type shard struct{ index, count int }

func parseShard(text string) (shard, error) {
	if text == "" {
		return shard{1, 1}, nil
	}
	left, right, _ := strings.Cut(text, "/")
	index, errIndex := strconv.Atoi(left)
	count, errCount := strconv.Atoi(right)
	if errIndex != nil || errCount != nil || index < 1 || index > count {
		return shard{}, fault.Usage("--shard %s: want I/N with I from 1 to N, such as 1/4", text)
	}
	return shard{index, count}, nil
}

// has goes by the name alone, so that every machine splits the work the same way.
func (s shard) has(name string) bool {
	hash := fnv.New32a()
	_, _ = fmt.Fprint(hash, name) // A hash takes all that it is given.
	return int(hash.Sum32()>>8)%s.count == s.index-1
}
