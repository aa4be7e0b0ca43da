package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/config"
	"github.com/sebumi/sebumi/internal/deployer/registry"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/model/reference"
	"github.com/sebumi/sebumi/internal/prose"
)

// referenceRows gives the rows that the deployers and the settings add to the built-in table.
func referenceRows(settings config.Check) (rows []reference.Row) {
	for _, d := range registry.All {
		rows = append(rows, d.References()...)
	}
	for _, r := range settings.References {
		kind, _, _ := strings.Cut(r.To, ".")
		rows = append(rows, reference.Row{
			From: r.From, Field: strings.NewReplacer("[]", "", "[*]", "").Replace(r.Field), To: kind, Key: r.Key, Port: r.Port,
			Selects: r.Selector, AnyNamespace: r.AnyNamespace,
		})
	}
	return rows
}

func danglingReferences(ctx context.Context, c *checker, app *change.App) (found []finding) {
	for _, o := range app.Head.Objects {
		refs := c.head.graph.Of(app.Head, o)
		if len(refs) == 0 {
			continue
		}
		before := c.earlierReferences(app.Head, o)
		for _, ref := range refs {
			l := link{checker: c, ref: ref, old: before.matching(ref), baseApp: app.Base}
			if f, dangles := l.judge(ctx); dangles {
				found = append(found, f)
			}
		}
	}
	return found
}

// referenceList is the references of one object, by what they ask for and by their field.
type referenceList struct {
	byNeed, byField map[string]reference.Reference
}

func need(ref reference.Reference) string {
	return fmt.Sprint(ref.To.Namespace, " ", ref.To, ref.Selector, ref.Parts)
}

func (c *checker) earlierReferences(app *model.App, o *model.Object) referenceList {
	list := referenceList{map[string]reference.Reference{}, map[string]reference.Reference{}}
	if was := c.earlier(app, o); was.object != nil {
		for _, old := range c.base.graph.Of(was.app, was.object) {
			list.byNeed[need(old)], list.byField[old.Field] = old, old
		}
	}
	return list
}

// matching prefers an equal reference to the one in the same field, since positions in lists shift.
func (list referenceList) matching(ref reference.Reference) reference.Reference {
	if old, found := list.byNeed[need(ref)]; found {
		return old
	}
	return list.byField[ref.Field]
}

// link is one reference of the head, and what it was before.
type link struct {
	*checker
	// old has no App if the reference is new, and baseApp is nil if its app is.
	ref, old reference.Reference
	baseApp  *model.App
}

func (l link) inBase(ctx context.Context, ref reference.Reference) []reference.Target {
	if ref.App == nil {
		return nil
	}
	return l.base.graph.Resolve(ctx, ref)
}

func (l link) fault(format string, args ...any) finding {
	return errorAt("dangling-reference", l.ref.From, l.ref.Field, format, args...)
}

// target words what the reference asks for.
func (l link) target() string {
	switch ref := l.ref; {
	case ref.Selector != nil:
		return fmt.Sprintf("a %s with the labels %s", ref.To.Kind, ref.Selector)
	case ref.To.Namespace != "" && ref.To.Namespace != ref.App.Place(ref.From.ID).Namespace:
		return ref.To.String() + " in the namespace " + ref.To.Namespace
	default:
		return ref.To.String()
	}
}

func (l link) judge(ctx context.Context) (_ finding, dangles bool) {
	ref, graph := l.ref, l.head.graph
	own := graph.InApp(ref)
	if len(own) > 0 && len(ref.Missing(own)) == 0 {
		return finding{}, false
	}
	// Rendering the cluster is slow, and needless if neither end of the reference changes. With --all it is rendered anyway.
	unchanged := need(l.old) == need(ref) && !l.lost[model.ID{Kind: ref.To.Kind, Name: ref.To.Name}]
	if unchanged && !l.Change.All && len(own) == 0 && len(l.base.graph.InApp(l.old)) == 0 {
		return finding{}, false
	}
	targets := own
	if !unchanged || len(own) == 0 {
		targets = graph.Resolve(ctx, ref)
	}
	if len(targets) == 0 {
		return l.judgeMissingTarget(ctx)
	}
	if missing := ref.Missing(targets); len(missing) > 0 {
		return l.missingPart(ctx, targets, missing), true
	}
	return finding{}, false
}

func (l link) missingPart(ctx context.Context, targets []reference.Target, missing []reference.Part) finding {
	var lackedBefore []reference.Part
	before := l.inBase(ctx, l.old)
	if len(before) > 0 {
		lackedBefore = l.old.Missing(before)
	}
	i := slices.IndexFunc(missing, func(part reference.Part) bool { return !slices.Contains(lackedBefore, part) })
	part := missing[max(i, 0)]
	var have []string
	for _, t := range targets {
		have = append(have, t.Parts[part.Kind]...)
	}
	slices.Sort(have)
	holder := targets[0].String()
	if l.ref.To.Kind == "Pod" {
		holder = "the pod of " + targets[0].Source.String()
	}
	names := cmp.Or(prose.Some(slices.Compact(have), namesListed), "none")
	f := l.fault("%s has no %s %s; it has %s", holder, part.Kind, part.Name, names)
	f.Fix, f.Existing = "change this reference or its target, so that they agree", i < 0
	f.clue = BrokenReference{l.ref, before, targets, part}
	// Published charts often name ports that they open only under some values, and their users cannot mend that.
	if l.ref.Selector != nil && len(l.ref.App.Releases) > 0 && l.ref.App.Path == "" && !slices.Contains(l.old.Parts, part) &&
		!namesPort(l.ref.App.Releases[0].Values, part.Name) {
		return f.asWarning()
	}
	return f
}

// namesPort reports whether a release's own values name a port.
func namesPort(values map[string]any, name string) (found bool) {
	model.Walk("", values, func(field string, value any) bool {
		found = found || lastKey(field) == "port" && model.As[string](value) == name
		return !found
	})
	return found
}

// judgeMissingTarget is the one place that decides whether a target that no app holds may come from outside the repository.
func (l link) judgeMissingTarget(ctx context.Context) (_ finding, dangles bool) {
	ref, inBase := l.ref, l.ref
	if inBase.App = cmp.Or(l.old.App, l.baseApp); inBase.App == nil {
		inBase.App = &model.App{Cluster: ref.App.Cluster, Declaration: ref.App.Declaration}
	}
	if had := l.inBase(ctx, inBase); len(had) > 0 {
		return l.lostTarget(had[0]).withClue(BrokenReference{Reference: ref, Had: had}), true
	}
	if snapshot := l.Head.Snapshots[ref.App.Environment]; snapshot.Covers(ref.To.Kind) && ref.Selector == nil {
		return l.judgeBySnapshot(ctx, snapshot)
	}
	if l.old.SameTarget(ref) || ref.App.GuessedValues || l.isKnownFromOutside(ctx) {
		return finding{}, false
	}
	f := l.fault("it needs %s, which no app holds", l.target()).withFix("correct this reference, or add its target")
	former := l.inBase(ctx, l.old)
	sign := l.signOfMistake(ctx, former)
	if sign == "" && (ref.Row.Address || ref.App.MayHide(ref.To.Kind, ref.To.Name)) {
		return finding{}, false
	}
	unseen := l.unseenHolder(ctx, sign != "")
	switch {
	case sign != "" && unseen == "":
		f.Message += ": " + sign
		return f, true
	case sign != "":
		f.Message += ", unless " + unseen + " does, which cannot be rendered in full: " + sign
		return f.asWarning(), true
	}
	// One outside target in the place of another is no news, and with no base every outside target would be.
	replacesOutside := l.old.App != nil && len(former) == 0
	if replacesOutside && prose.NearName(l.old.To.Name, ref.To.Name) {
		f.Message += ": did you mean " + l.old.To.Name + ", as before?"
		return f.asWarning(), true
	}
	f.Fix = "add it, unless a controller or something outside the repository makes it"
	return f.asWarning(), unseen == "" && !replacesOutside && len(l.Base.Apps) > 0
}

// judgeBySnapshot needs no guess about what comes from outside, since the snapshot lists it.
func (l link) judgeBySnapshot(ctx context.Context, snapshot *model.Snapshot) (_ finding, dangles bool) {
	ref := l.ref
	f := l.fault("it needs %s, which neither an app nor the snapshot %s has", l.target(), snapshot.File)
	if snapshot.Find(ref.To) != nil {
		keys := snapshot.Keys(ref.To)
		i := slices.IndexFunc(ref.Parts, func(part reference.Part) bool {
			return part.Kind == reference.Key && !slices.Contains(keys, part.Name)
		})
		if i < 0 {
			return finding{}, false
		}
		f = l.fault("%s has no key %s in the snapshot %s; it has %s", ref.To, ref.Parts[i].Name, snapshot.File,
			cmp.Or(prose.Some(keys, namesListed), "none"))
	} else if unseen := l.unseenHolder(ctx, false); unseen != "" {
		f.Message += ", unless " + unseen + " does, which cannot be rendered in full"
		f = f.asWarning()
	}
	f.Existing = need(l.old) == need(ref)
	return f.withFix("correct this reference or add its target; if the cluster has it by now, take the snapshot again"), true
}

// lostTarget words the fault of a reference whose target the base had.
func (l link) lostTarget(had reference.Target) finding {
	f := l.fault("it needs %s, which no app holds after the change", l.target())
	f.Fix = "restore it, or change this reference with it"
	if l.ref.Selector != nil {
		f.Message = fmt.Sprintf("its selector (%s) matches no %s after the change", l.ref.Selector, strings.ToLower(l.ref.To.Kind))
	}
	if other := l.possibleSuccessor(had); other != "" {
		f.Message += ", unless " + other + " now makes it"
		return f.asWarning()
	}
	if l.ref.Row.Passive && l.isRetired(had) {
		return f.asWarning().withFix("remove this reference too")
	}
	return f
}
