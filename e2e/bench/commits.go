package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/pipelines/report"
)

// checkOut leaves out the files that a partial clone lacks, as a sparse checkout does.
const checkOut = `git checkout -q -f "$1"; git update-ref --no-deref HEAD "$1" && git read-tree HEAD &&
git ls-files -z --deleted | git update-index -z --skip-worktree --stdin && git update-index -q --refresh`

// commits reviews commits of the replay benchmark on simulated nodes. Offline, many of them end before they need a cluster,
// so those that were rehearsed are also counted apart.
func (b *bench) commits() {
	if *clones == "" {
		check(errors.New("give a directory of clones, as in `make bench ARGS='-clones DIR'`"))
	}
	var all, rehearsed, alone series
	stopped := 0
	start, remove := b.clusterAlone(report.Sim)
	rows := strings.Split(strings.TrimSpace(string(must(os.ReadFile("e2e/replay/commits.tsv")))), "\n")[1:]
	for i := 0; i < len(rows); i += max(*every, 1) {
		fields := strings.Split(rows[i], "\t")
		repository, commit := fields[0], fields[1]
		dir := filepath.Join(b.dir, "clones", repository)
		if _, err := os.Stat(dir); err != nil {
			b.run("", "git", "clone", "-q", "--shared", "--no-checkout", filepath.Join(*clones, repository), dir)
			b.run(dir, "git", "remote", "set-url", "origin", "https://github.com/"+repository)
			alone = append(alone, inTurn(1, start, remove)[0]...)
		}
		b.run(dir, "sh", "-c", checkOut, "sh", commit)
		var r report.Report
		seconds := inTurn(1, func() {
			// A real commit may fail, so the exit code says nothing. One that meets the deadline counts with that time.
			out, _ := b.command(dir, *binary, "review", "--base", "HEAD^", "--cluster", "sim", "--offline", "--no-cache",
				"--deadline", "1m", "--format", "json").Output()
			check(json.Unmarshal(out, &r))
		})[0][0]
		fmt.Printf("  %-38s %.10s %8.3f s  %s, %d rehearsals\n", repository, commit, seconds, r.Verdict, len(r.Rehearsals))
		cutShort := slices.ContainsFunc(r.Skipped, func(s report.Skip) bool { return s.Reason == report.ReasonInterrupted })
		if cutShort {
			stopped++
		}
		if all = append(all, seconds); len(r.Rehearsals) > 0 || cutShort {
			rehearsed = append(rehearsed, seconds)
		}
	}
	slower(fmt.Sprintf("95th percentile of %d commits, against sim (target 4x)", len(all)), all.percentile(95), series{alone.median()})
	if len(rehearsed) > 0 {
		slower(fmt.Sprintf("  of the %d that were rehearsed", len(rehearsed)), rehearsed.percentile(95), series{alone.median()})
	}
	if stopped > 0 {
		fmt.Printf("  %d met the deadline, so these are lower bounds\n", stopped)
	}
}

// percentile keeps the one value of that rank.
func (s series) percentile(rank float64) series {
	return series{slices.Sorted(slices.Values(s))[int(math.Ceil(rank/100*float64(len(s))))-1]}
}
