package review

// This file says what can be said of a change to an app that does not render.

import (
	"bytes"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/fault/reason"
	"github.com/sebumi/sebumi/internal/manifests"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/workspace"
	"github.com/sebumi/sebumi/pipelines/report"
)

// unrendered blames the change only for an app that rendered before it, or that it added.
func (r *Review) unrendered(p *change.App) *report.Report {
	app, result := p.Newest(), &report.Report{}
	r.tried[app.Name] = change.Outcome{Depth: report.Static}
	// With --all, an app that the change does not reach cannot make it inconclusive.
	touched := r.touches(p)
	skip := func(because report.Reason, why string, decisive bool) {
		result.Skipped = []report.Skip{{What: app.Name, Why: why, Reason: because, Inconclusive: decisive && touched,
			Unverified: touched}}
		if decisive {
			r.tried[app.Name] = change.Outcome{Reason: because}
		}
	}
	baseUnavailable := p.Base != nil && errors.Is(p.Base.Err, fault.ErrUnavailable)
	switch {
	case app.Skipped != "":
		skip(report.ReasonUnsupported, app.Skipped, true)
	case errors.Is(app.Err, fault.ErrUnavailable):
		skip(reason.Of(app.Err, report.ReasonUnavailable), "not rendered: "+app.Err.Error(), true)
	case p.Head == nil && app.Err != nil:
		skip(report.ReasonBaseBroken, "removed, and what it held is unknown: it does not render on the base: "+app.Err.Error(), false)
	case app.Err != nil && app.GuessedValues && len(app.Releases) > 0 &&
		(len(r.base.Files()) == 0 || p.Base != nil && p.Base.Err != nil && !baseUnavailable):
		skip(report.ReasonBaseBroken, "it may need values from outside the repository, which `apps` in sebumi.yaml can give: "+
			app.Err.Error(), !r.judgedWhereDeployed(p))
	case app.Err != nil && r.isSample(app) && (p.Base == nil || p.Base.Err != nil && !baseUnavailable):
		result.Findings = []report.Finding{manifests.RenderFailed(app, report.Warning)}
		skip(report.ReasonNotDeployed, "it does not render, and is taken for a sample that no deployer applies", false)
	case app.Err != nil && p.Base != nil && p.Base.Err != nil && !baseUnavailable && !r.wroteFailure(p):
		result.Findings = []report.Finding{manifests.RenderFailed(app, report.Warning)}
		result.Findings[0].Existing = true
		skip(report.ReasonBaseBroken, "renders on neither the base nor the head", !r.judgedWhereDeployed(p))
	case app.Err != nil:
		result.Findings = []report.Finding{manifests.RenderFailed(app, report.Error)}
	case baseUnavailable:
		skip(reason.Of(p.Base.Err, report.ReasonUnavailable), "the base was not rendered: "+p.Base.Err.Error(), true)
	case p.Base != nil && !p.Base.Rendered():
		skip(report.ReasonBaseBroken, "judged as new, since it does not render on the base", false)
	}
	return result
}

var sampleDirectory = regexp.MustCompile(`^[._]?(example|sample|template)($|[._-])`)

// isSample reports whether an app is there to be copied, going by its name, in a repository that declares what it deploys.
func (r *Review) isSample(app *model.App) bool {
	return app.Declaration == nil && sampleDirectory.MatchString(path.Base(app.Path)) &&
		slices.ContainsFunc(r.Change.Head.Apps, func(other *model.App) bool { return other.Declaration != nil && other.Path != "" })
}

// judgedWhereDeployed reports whether an app is only a guess, and each changed file that it reads is also rendered
// as part of an app that a deployer declares.
func (r *Review) judgedWhereDeployed(p *change.App) bool {
	declared := func(app *model.App) bool { return app != nil && app.Declaration != nil && !app.GuessedValues }
	if p.Base == nil || p.Head == nil || declared(p.Head) || p.Base.InputDigest != p.Head.InputDigest {
		return false
	}
	files := slices.Concat(model.Reached(r.Files, p.Base.Reads), model.Reached(r.Files, p.Head.Reads))
	return len(files) > 0 && !slices.ContainsFunc(files, func(file string) bool {
		return !slices.ContainsFunc(r.Change.Apps, func(other *change.App) bool {
			return declared(other.Head) && other.Head.Rendered() &&
				(model.Reads(other.Head.Reads, file) || other.Base != nil && model.Reads(other.Base.Reads, file))
		})
	})
}

// wroteFailure reports whether an app that failed on the base too now fails in another way, at a line that the change wrote.
func (r *Review) wroteFailure(p *change.App) bool {
	now, located := errors.AsType[*fault.Located](p.Head.Err)
	if before, _ := errors.AsType[*fault.Located](p.Base.Err); !located || before != nil && before.Err.Error() == now.Err.Error() {
		return false
	}
	before, missing := r.base.ReadFile(now.File)
	after, _ := r.head.ReadFile(now.File) // An error may name a directory.
	if lines := bytes.Split(after, []byte("\n")); missing == nil && now.Line > 0 && now.Line <= len(lines) {
		return !bytes.Contains(before, bytes.TrimSpace(lines[now.Line-1]))
	}
	return missing != nil && len(after) > 0 && !r.wasLacking(p.Base, now.File)
}

// wasLacking reports whether a kustomization of the base failed while it named a file that was not there.
// A change that adds that file is a repair, and is not blamed if it falls short.
func (r *Review) wasLacking(base *model.App, file string) bool {
	if base == nil || r.base.IsFile(file) {
		return false
	}
	_, located := errors.AsType[*fault.Located](base.Err)
	return located && slices.Contains(base.Reads, file)
}

// unjudgedFiles gives the changed YAML files that apps with no verdict read, each with one such app.
// A file that a rendered app reads too is left to that one.
func (r *Review) unjudgedFiles() map[string]string {
	files, judged := map[string]string{}, map[string]bool{}
	for _, p := range r.Change.Apps {
		if p.Head == nil {
			continue
		}
		for _, file := range model.Reached(r.Files, p.Head.Reads) {
			_, isNamed := slices.BinarySearch(p.Head.Reads, file)
			if r.tried[p.Head.Name].Reason == "" {
				judged[file] = true
			} else if yamltext.IsYAML(file) && r.head.IsFile(file) && (isNamed || path.Base(file) == "values.yaml") {
				files[file] = p.Head.Name
			}
		}
	}
	maps.DeleteFunc(files, func(file, _ string) bool { return judged[file] })
	return files
}

// brokenBehindOthers finds the files that the change leaves unparsable, where another obstacle has kept that from showing.
func (r *Review) brokenBehindOthers() (found []report.Finding) {
	files := r.unjudgedFiles()
	for _, file := range slices.Sorted(maps.Keys(files)) {
		before, _ := r.base.ReadFile(file) // It may be new.
		after, _ := r.head.ReadFile(file)
		_, errBefore := yamltext.Documents(file, before)
		if _, err := yamltext.Documents(file, after); err != nil && errBefore == nil && !yamltext.LooksTemplated(after) &&
			!strings.Contains(file, "/templates/") && !r.wasLacking(r.Change.Base.App(files[file]), file) {
			found = append(found, workspace.FindingOf("render-failed", report.Error, files[file], err))
		}
	}
	return found
}
