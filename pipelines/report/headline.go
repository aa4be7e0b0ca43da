package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/prose"
	"github.com/sebumi/sebumi/internal/rules"
)

// Headline is the verdict in one line of plain text.
func (r *Report) Headline() string {
	if r.isReplay() {
		return r.Replay.headline()
	}
	var parts []string
	add := func(n int, text string) {
		if n > 0 {
			parts = append(parts, text)
		}
	}
	errors, warnings := len(r.findingsOf(Error)), len(r.findingsOf(Warning))
	kept, held := len(r.updatesHeld(false)), len(r.updatesHeld(true))
	switch r.Command {
	case "list":
		// With only pins, the others may not have been asked for.
		if len(r.Apps)+len(r.Roots) > 0 || len(r.Pins) == 0 {
			parts = append(parts, prose.Count(len(r.Apps), "app"), prose.Count(len(r.Roots), "Terraform root"))
		}
		parts = append(parts, prose.Count(len(r.Pins), "pin"))
	case "diff", "check", "verify", "review":
		parts = append(parts, prose.Count(len(r.Apps), "app")+" affected")
	}
	if judged, changed := r.judgedObjects(); changed > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s judged", judged, prose.Count(changed, "changed object")))
	} else {
		add(len(r.Diffs), prose.Count(len(r.Diffs), "object")+" changed")
	}
	deleted := len(objectsOf(r.deleted()))
	add(deleted, prose.Count(deleted, "object")+" to delete")
	losses, undeployed := r.subjectsOf(RuleDataLoss), r.subjectsOf(RuleNotDeployed)
	add(len(losses), "data loss in "+prose.Some(losses, 2))
	add(len(undeployed), prose.Count(len(undeployed), "file")+" not deployed")
	if harm := r.harm(); harm != (Counts{}) {
		parts = append(parts, prose.Count(len(r.Plans), "plan")+" ("+harm.String()+")")
	} else {
		add(len(r.Plans), prose.Count(len(r.Plans), "plan"))
	}
	add(kept, prose.Count(kept, "update")+map[bool]string{true: " available", false: " applied"}[r.DryRun])
	add(held, fmt.Sprint(held, " held"))
	add(errors, prose.Count(errors, "error"))
	add(warnings, prose.Count(warnings, "warning"))
	accepted := len(slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Accepted == "" }))
	add(accepted, fmt.Sprint(accepted, " accepted"))
	add(len(r.Skipped), fmt.Sprint(len(r.Skipped), " skipped"))
	if r.judges() {
		parts = append(parts, "depth "+string(r.Depth))
	}
	return strings.TrimSuffix(strings.ToUpper(string(r.Verdict))+": "+strings.Join(parts, ", "), ": ")
}

func (r *Report) judgedObjects() (judged, changed int) {
	for _, c := range r.Coverage {
		if c.Object != "" {
			if changed++; c.Depth != "" {
				judged++
			}
		}
	}
	return judged, changed
}

// subjectsOf names the objects or files of a rule's findings. Those of the base and of held updates are not part of the change.
func (r *Report) subjectsOf(rule string) (names []string) {
	for _, f := range r.Findings {
		if name := cmp.Or(f.Object, f.File); f.Rule == rule && !f.Existing && f.Update == "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (r *Report) judges() bool {
	return slices.Contains([]string{"check", "verify", "review", "promote", "upgrade", "nightly"}, r.Command)
}

func (r *Report) findingsOf(severity Severity) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Severity != severity })
}

func (r *Report) updatesHeld(held bool) []Update {
	return slices.DeleteFunc(slices.Clone(r.Updates), func(u Update) bool { return (u.Status == Held) != held })
}

// next is the command to type next.
func (r *Report) next() string {
	wrote := len(r.Files) > 0 && !r.DryRun
	switch {
	case r.isReplay():
		return ""
	case r.Verdict == Fail && r.Command == "promote":
		return "fix the errors above, or leave an update out with --only"
	case r.Verdict == Fail && r.Command != "":
		return "fix the errors above, and run `sebumi " + r.Command + "` again" + r.explainHint()
	case r.Verdict == Inconclusive && r.Command == "doctor":
		return "follow the fixes above"
	case r.Verdict == Inconclusive && verdictOf(r.Findings, r.Skipped, r.Coverage, false) == Pass:
		return "see what is unverified or not deployed: a strict run does not pass with it"
	case r.Verdict == Inconclusive && r.onlyOffline():
		return "run it without --offline"
	case r.Verdict == Inconclusive && slices.ContainsFunc(r.Skipped, func(s Skip) bool {
		return s.Inconclusive && s.Reason == ReasonNotMoved
	}):
		return "see why each version was not promoted, and set it by hand"
	case r.Verdict == Inconclusive:
		return "see what was skipped; `sebumi doctor` tells what this machine lacks"
	case len(r.Files) > 0 && r.DryRun && r.Command != "schema" && r.Command != "nightly":
		return "run it without --dry-run to write the files"
	case wrote && r.Command == "bump":
		return "sebumi review"
	case wrote && r.Command != "render":
		return "git diff, then commit"
	case r.Command == "list":
		return "sebumi check --all, or sebumi upgrade --dry-run"
	case r.Command == "diff" && len(r.Diffs) > 0:
		return "sebumi check, or sebumi review to rehearse it too"
	case r.Command == "check" && len(r.Coverage) == 0 && len(r.Findings) > 0:
		return "`sebumi explain RULE` gives an example of a finding, and its fix"
	case r.Command == "check" && len(r.Apps) > 0:
		return "sebumi verify, to rehearse it on a cluster"
	case slices.Contains([]string{"diff", "check", "verify", "review"}, r.Command) && r.Shard == "" &&
		len(r.Apps)+len(r.Plans)+len(r.Findings)+len(r.Skipped) == 0:
		return "nothing was judged: --base REVISION looks further back, and --all takes every app"
	}
	return ""
}

func (r *Report) explainHint() string {
	for _, f := range r.findingsOf(Error) {
		if _, known := rules.Find(f.Rule); known {
			return "; `sebumi explain " + f.Rule + "` gives an example"
		}
	}
	return ""
}

// onlyOffline reports whether --offline is all that kept the run from a verdict.
func (r *Report) onlyOffline() bool {
	return !slices.ContainsFunc(r.Skipped, func(s Skip) bool { return s.Inconclusive && s.Reason != ReasonOffline })
}
