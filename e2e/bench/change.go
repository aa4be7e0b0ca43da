package main

// These benchmarks show that the cost of a run follows the change, and not the repository.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func (b *bench) warm() {
	oneFile := func(apps int) func() {
		dir := b.repository(apps, 6, overlay)
		b.run(dir, "git", "checkout", "-q", "--", ".", ":!app0")
		job := b.quiet(dir, *binary, "check", "--offline", "--base", "HEAD")
		job()
		return job
	}
	times := inTurn(4**runs, oneFile(100), oneFile(1000))
	slower("warm check of one file, 1,000 apps against 100", times[1], times[0])
}

// replay takes the repositories that come with their history.
func (b *bench) replay() {
	measured := false
	for _, r := range b.repositories() {
		if b.command(r.dir, "git", "rev-parse", "HEAD~100").Run() != nil {
			continue
		}
		// A real repository has apps that fail, so the exit code of `check` says nothing.
		all := func() {
			_ = b.command(r.dir, *binary, "check", "--all", "--offline", "--no-cache", "--base", "HEAD").Run()
		}
		times := inTurn(min(*runs, 3), all, b.quiet(r.dir, *binary, "replay", "--offline", "--no-cache"))
		slower("replay of 100 commits against check --all, "+r.name, times[1], times[0])
		measured = true
	}
	if !measured {
		check(errors.New("no repository has 100 commits"))
	}
}

// pins needs Renovate on PATH. Its `extract` looks up nothing, but presets are downloaded, so the repository's own are left out.
func (b *bench) pins() {
	var cold, warm series
	for _, r := range b.repositories() {
		renovate := func() {
			cmd := b.command(r.dir, "renovate", "--platform=local", "--dry-run=extract", "--require-config=ignored", "--onboarding=false")
			cmd.Env = append(cmd.Env, "RENOVATE_BASE_DIR="+filepath.Join(b.dir, "renovate"))
			cmd.Stderr = os.Stderr
			check(cmd.Run())
		}
		list := b.quiet(r.dir, *binary, "list", "--pins", "--offline")
		list()
		times := inTurn(min(*runs, 3), renovate, b.quiet(r.dir, *binary, "list", "--pins", "--offline", "--no-cache"), list)
		cold = append(cold, faster("list --pins --no-cache against Renovate, "+r.name, times[1], times[0]))
		warm = append(warm, faster("  with a warm cache", times[2], times[0]))
	}
	fmt.Printf("geometric means: cold %.2fx faster, warm %.2fx faster (target 20x)\n", cold.geometricMean(), warm.geometricMean())
}
