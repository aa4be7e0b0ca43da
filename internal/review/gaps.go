package review

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/fault"
	"github.com/sebumi/sebumi/internal/fault/skipped"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render/document"
	"github.com/sebumi/sebumi/pipelines/report"
)

// gaps reports what cannot be seen of an app. A gap matters only where the change touches it: the change is then
// unverified if stand-ins were judged, and the run inconclusive if the gap hides objects.
func (r *Review) gaps(p *change.App) *report.Report {
	app, result := p.Newest(), &report.Report{}
	if !app.Rendered() {
		return result
	}
	touched := model.TouchedGaps(app, nil, nil)
	if p.Head != nil {
		touched = model.TouchedGaps(p.Head, p.Base, r.Files)
	}
	// A gap that only the base has held objects that may now be deleted, or may only look new.
	if len(touched) == 0 && p.Head != nil {
		touched = model.TouchedGaps(p.Base, p.Head, r.Files)
	}
	for _, gap := range app.Gaps {
		if !slices.ContainsFunc(touched, func(other model.Gap) bool { return other.What == gap.What }) {
			result.Skipped = append(result.Skipped,
				report.Skip{What: app.Name, Reason: gap.Reason, Why: "judged without a part: " + gap.What})
		}
	}
	var hiddenBefore []model.ID
	for _, gap := range model.TouchedGaps(p.Base, p.Head, r.Files) {
		hiddenBefore = append(hiddenBefore, gap.Hides...)
	}
	for _, gap := range touched {
		skip := report.Skip{What: app.Name, Reason: gap.Reason, Why: "a part was not rendered: " + gap.What, Unverified: true}
		// The content of a named object is as unknown as that of a Secret, but one that goes may take data with it.
		unnamedOrGone := func(id model.ID) bool {
			return id.Name == "" || p.Head == nil ||
				!slices.ContainsFunc(p.Head.Gaps, func(now model.Gap) bool { return slices.Contains(now.Hides, id) })
		}
		if skip.Inconclusive = slices.ContainsFunc(slices.Concat(gap.Hides, hiddenBefore), unnamedOrGone); skip.Inconclusive {
			r.tried[app.Name] = change.Outcome{Reason: gap.Reason}
		}
		result.Skipped = append(result.Skipped, skip)
	}
	return result
}

// unknownRevisions judges the revisions of this repository that an app names, and that the checkout lacks.
// One that the base names too is taken to exist, since the checkout may be out of date.
func (r *Review) unknownRevisions(app *model.App) *report.Report {
	result := &report.Report{}
	for _, revision := range app.UnknownRevisions {
		names := func(before *model.App) bool { return slices.Contains(before.UnknownRevisions, revision) }
		switch {
		case len(r.base.Files()) == 0 || slices.ContainsFunc(r.Change.Base.Apps, names):
		case revision.Certain:
			result.Findings = append(result.Findings, report.Finding{
				Rule: "render-failed", Severity: report.Error, App: app.Name, File: app.File, Line: app.Line,
				Message: "targetRevision " + revision.Name + " is no branch, tag or commit of this repository",
				Fix:     "correct it, or push that revision and run `git fetch --tags`",
			})
		default:
			why := "the checkout is too shallow to tell whether targetRevision " + revision.Name +
				" exists: fetch all branches and tags"
			result.Add(skipped.Inconclusive(app.Name, report.ReasonUnavailable, why))
		}
	}
	return result
}

// excuseUncovered marks as existing the errors that surface only because the base did not build.
// Those are the ones in what the change did not write.
func (r *Review) excuseUncovered(findings []report.Finding) {
	for i, f := range findings {
		if r.Change == nil || f.Severity != report.Error {
			continue
		}
		if app := r.Change.Head.App(f.App); app != nil && r.brokenOnBase(app) && !r.wrote(app, f) {
			findings[i].Severity, findings[i].Existing = report.Warning, true
			findings[i].Message += "\nThe change did not write this. It shows now because the base does not build."
		}
	}
}

// brokenOnBase reports whether the base has no output for an app because it, or an app above it, fails there.
func (r *Review) brokenOnBase(app *model.App) bool {
	for ; app != nil; app = r.Change.Head.App(app.Parent) {
		before := r.Change.Base.App(app.Name)
		if before != nil && before.Skipped == "" {
			return before.Err != nil && !errors.Is(before.Err, fault.ErrUnavailable)
		}
	}
	return false
}

// wrote reports whether a YAML document that the change adds or edits may be behind a finding.
func (r *Review) wrote(app *model.App, f report.Finding) bool {
	files := model.Reached(r.Files, app.Reads)
	_, name, isObject := strings.Cut(f.Object, "/")
	// Nothing tells which template or value is behind a chart's object.
	if len(files) > 0 && (!isObject || len(app.Releases) > 0) {
		return true
	}
	if app.Declaration != nil && r.changedDocumentHolds([]string{app.File}, app.Declaration.Name) {
		return true
	}
	// A field's last key finds the entries of a kustomization that name no object, such as labels.
	key := strings.Trim(f.Field[strings.LastIndex(f.Field, ".")+1:], `"]`)
	return isObject && (r.changedDocumentHolds(files, model.Stem(name)) || key != "" && r.changedDocumentHolds(files, key))
}

func (r *Review) changedDocumentHolds(files []string, word string) bool {
	return slices.ContainsFunc(files, func(file string) bool {
		before, _ := r.base.ReadFile(file) // Either side may lack the file.
		after, _ := r.head.ReadFile(file)
		for _, part := range document.Split(after) {
			if bytes.Contains(part, []byte(word)) && !bytes.Contains(before, part) {
				return true
			}
		}
		return false
	})
}
