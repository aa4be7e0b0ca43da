package pipelines

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/bisect"
	"github.com/sebumi/sebumi/internal/config"
	"github.com/sebumi/sebumi/internal/github"
	"github.com/sebumi/sebumi/internal/plain"
	"github.com/sebumi/sebumi/pipelines/report"
)

const (
	stampStart, stampEnd = "<!-- sebumi:pull ", " -->"
	// stampFiles keeps the stamp of an update that is pinned everywhere short.
	stampFiles = 20
	// maxTitle is below GitHub's 256 characters.
	maxTitle = 200
)

// stamp is the first line of a pull request's description, and all that sebumi remembers of it.
type stamp struct {
	Dir   string   `json:"dir,omitempty"`
	Into  string   `json:"into,omitempty"`
	Unit  string   `json:"unit"`
	Names []string `json:"names"`
	Files []string `json:"files,omitempty"`
	// Versions is a digest of the versions that it moves to.
	Versions string `json:"versions"`
	// Commit and Outcome say what the evidence is of. While they stay, so does the description.
	Commit    string `json:"commit"`
	Outcome   string `json:"outcome"`
	Automerge bool   `json:"automerge,omitempty"`
	// Obsolete tells a pull request that sebumi closed from one that a person turned down.
	Obsolete bool `json:"obsolete,omitempty"`
}

func (s stamp) String() string {
	data, _ := json.Marshal(s) // It has only strings. JSON escapes ">", so none can end the comment.
	return stampStart + string(data) + stampEnd
}

func stampOf(pull *github.Pull) (s stamp, ok bool) {
	if pull == nil || !strings.HasPrefix(pull.Branch, github.BranchPrefix) {
		return s, false
	}
	data, ok := strings.CutPrefix(strings.TrimSpace(plain.FirstLine(pull.Body)), stampStart)
	return s, ok && json.Unmarshal([]byte(strings.TrimSuffix(data, stampEnd)), &s) == nil
}

func (p *proposer) stampFor(t *trial, pick bisect.Pick) stamp {
	s := stamp{Dir: p.branches.Dir, Into: t.into, Unit: t.units[pick.Unit].name()}
	var versions []string
	for _, u := range t.describe(pick) {
		s.Names, s.Files, versions = append(s.Names, u.Name), append(s.Files, u.Files...), append(versions, u.Name, u.To)
	}
	s.Files, s.Versions = s.Files[:min(len(s.Files), stampFiles)], digest(versions...)
	return s
}

// A title and a commit's message cannot be escaped, so they keep only what can mention nobody and close nothing.
var notTitle = regexp.MustCompile(`[^\pL\pN ./:_+=~^,()-]`)

func titleOf(t *trial, pick bisect.Pick) string {
	updates := t.describe(pick)
	what := updates[0].Name + " to " + strings.Replace(updates[0].To, "@", " ", 1)
	if len(updates) > 1 {
		what = fmt.Sprintf("%s (%d updates)", t.units[pick.Unit].name(), len(updates))
	}
	title := "Update " + what
	if t.into != "" {
		title = "Promote " + what + " in " + t.into
	}
	runes := []rune(notTitle.ReplaceAllString(plain.Line(title), "-"))
	return string(runes[:min(len(runes), maxTitle)])
}

// publish pushes a pick that passed alone, and opens or refreshes its pull request. Each step can be taken up
// again by the next run.
func (p *proposer) publish(ctx context.Context, at proposal, pick bisect.Pick, passed attempt) error {
	evidence := p.evidence(at.t, pick, passed)
	title, now := titleOf(at.t, pick), p.stampFor(at.t, pick)
	commit, pushed, err := p.branches.Commit(ctx, at.branch, title, at.t.base, passed.tree)
	if err != nil {
		return err
	}
	automerge, whyNot := mayAutomerge(evidence)
	now.Commit, now.Outcome, now.Automerge = commit, evidence.Headline(), automerge
	was, _ := stampOf(at.pull)
	pull, action := at.pull, "updated"
	switch {
	case pull == nil:
		pull, action = &github.Pull{Branch: at.branch}, "opened"
	case pushed && was.String() == now.String():
		action = "unchanged"
	}
	if !p.r.opts.DryRun && action != "unchanged" {
		// Before the push, or what was allowed for the old version would merge the new one.
		if pull.Automerge && !automerge && (was.Automerge || was.Versions != now.Versions) {
			if err := p.client.StopAutomerge(ctx, pull); err != nil {
				return err
			}
		}
		if pull, err = p.push(ctx, pull, title, now, evidence); err != nil {
			return err
		}
	}
	pull.Title = title
	done := p.record(pull, action, whyNot)
	if automerge {
		done.Automerge, done.Why = p.automerge(ctx, pull, commit)
	}
	for _, u := range at.t.describe(pick) {
		if u.Status, u.Automerge, u.AutomergeIf = report.Applied, automerge, nil; p.r.opts.DryRun {
			u.Status = report.Available
		}
		p.result.Updates = append(p.result.Updates, u)
	}
	return ctx.Err()
}

// evidence is the review of a pick alone, fit to leave the process.
func (p *proposer) evidence(t *trial, pick bisect.Pick, passed attempt) *report.Report {
	evidence := &report.Report{Command: "review"}
	for _, u := range t.describe(pick) {
		u.Status = report.Applied
		evidence.Updates = append(evidence.Updates, u)
	}
	evidence.Add(passed.review)
	// A reader will ask why it is not the newest version.
	for _, u := range p.result.Updates {
		if u.Status == report.Held && u.Environment == t.into && slices.Contains(p.stampFor(t, pick).Names, u.Name) {
			evidence.Updates = append(evidence.Updates, u)
		}
	}
	p.r.mask(evidence)
	return evidence
}

func (p *proposer) push(ctx context.Context, pull *github.Pull, title string, s stamp, evidence *report.Report) (*github.Pull, error) {
	if err := p.branches.Push(ctx, pull.Branch, s.Commit); err != nil {
		return nil, err
	}
	// What a workflow's token pushes starts no workflow, so nothing else would set this status.
	if err := p.client.SetStatus(ctx, s.Commit, statusOf(evidence, strings.TrimSuffix(s.Dir, "/"))); err != nil && !errors.Is(err, github.ErrForbidden) {
		return nil, err
	}
	text := bodyOf(p.client, evidence, "This passed on its own, on top of "+p.branches.Tip+
		". Close it to turn this version down. Commit to its branch, and sebumi leaves the branch to you.")
	body := func(limit int) string { return s.String() + "\n" + text(limit-len(s.String())-1) }
	if pull.Number != 0 {
		return pull, p.client.EditPull(ctx, pull, title, body)
	}
	pull, err := p.client.CreatePull(ctx, pull.Branch, p.branches.Base, title, body)
	if err == nil {
		p.result.Add(untold("labels", p.client.Label(ctx, pull, p.r.config.GitHub.Labels)))
	}
	return pull, err
}

// automerge gives the state that it reached. A repository that does not allow it leaves the pull request to a person.
func (p *proposer) automerge(ctx context.Context, pull *github.Pull, commit string) (state, whyNot string) {
	if p.r.opts.DryRun || pull.Automerge {
		return "enabled", ""
	}
	switch merged, err := p.client.Automerge(ctx, pull, commit, cmp.Or(p.r.config.GitHub.MergeMethod, "squash")); {
	case err != nil:
		return "", err.Error()
	case merged:
		return "merged", ""
	}
	return "enabled", ""
}

// mayAutomerge judges by a pull request's own review. It gives a reason only where a rule asks for automerge.
func mayAutomerge(review *report.Report) (allowed bool, whyNot string) {
	for _, u := range review.Updates {
		if u.Status != report.Held && !u.Automerge && len(u.AutomergeIf) == 0 {
			return false, ""
		}
	}
	if i := slices.IndexFunc(review.Skipped, func(s report.Skip) bool { return s.Unverified || s.Inconclusive }); i >= 0 {
		return false, "no automerge, since it is unverified: " + review.Skipped[i].What + ": " + plain.FirstLine(review.Skipped[i].Why)
	}
	for _, u := range review.Updates {
		if beyond := beyondEffects(review, u.AutomergeIf); len(u.AutomergeIf) > 0 && beyond != "" {
			return false, "no automerge, since " + beyond
		}
	}
	return review.Verdict == report.Pass, ""
}

var imageField = regexp.MustCompile(`(\.image|^spec\.values\..*image\.(tag|digest))$`)

// beyondEffects names something that a change does which the effects do not allow.
func beyondEffects(review *report.Report, effects []string) string {
	for _, d := range review.Diffs {
		onlyImages := d.Action == "change" && len(d.Summary) == 0 && len(d.Fields) > 0 &&
			!slices.ContainsFunc(d.Fields, func(f report.FieldDiff) bool { return !imageField.MatchString(f.Field) })
		if !slices.Contains(effects, string(config.OnlyImages)) {
			return "it changes " + d.Object
		} else if !onlyImages {
			return "it changes more than images in " + d.Object
		}
	}
	for _, plan := range review.Plans {
		if plan.Counts != (report.Counts{}) {
			return "the plan of " + plan.Name() + " is not empty"
		} else if !slices.Contains(effects, string(config.EmptyPlan)) {
			return "it changes the Terraform root " + plan.Name()
		}
	}
	if len(review.Diffs)+len(review.Plans) == 0 {
		return "no diff and no plan shows its effect"
	}
	return ""
}
