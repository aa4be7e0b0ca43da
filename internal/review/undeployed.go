package review

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/check"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render/kustomize"
	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/tree"
	"github.com/sebumi/sebumi/pipelines/report"
)

// asides are the directories whose manifests are meant to be read or tested, and not deployed.
var asides = []string{
	".github", ".gitlab", ".devcontainer", ".taskfiles", ".archive", "archive", "doc", "docs", "example", "examples", "samples",
	"test", "tests", "testdata", "fixtures", "e2e", "hack", "scripts", "node_modules", "vendor",
}

// toolGroups are the API groups of files that configure a tool, and never reach an API server.
var toolGroups = []string{
	"kustomize.config.k8s.io", "builtin", "skaffold", "pipecd.dev", "backstage.io", "kind.x-k8s.io", "k3d.io", "eksctl.io",
	"kuttl.dev", "chainsaw.kyverno.io", "cli.kyverno.io", "viaduct.ai", "kpt.dev", "k0sctl.k0sproject.io", "kops.k8s.io",
}

var (
	// sourceFile matches the names of files that a tool turns into manifests or infrastructure.
	sourceFile = regexp.MustCompile(`\.(jsonnet|libsonnet|cue|k|pkl|dhall|gotmpl)$|^(Chart\.yaml|helmfile\.ya?ml|terragrunt\.hcl)$`)
	// templateFile matches those that may hold manifests, if their text looks like it.
	templateFile = regexp.MustCompile(`\.(ya?ml|json|j2|jinja2?|tpl|tmpl|template|erb)$`)
	versionKey   = regexp.MustCompile(`(?m)^[\x{feff}{ ]{0,3}"?apiVersion"?\s*:`)
	kindKey      = regexp.MustCompile(`\bkind"?\s*:`)
)

// stray is a file that no app reads.
type stray struct {
	// reason is not-deployed for manifests, unreadable for what may become manifests, and otherwise not-deployable or configured.
	reason  report.Reason
	objects []*model.Object
	err     error
}

// classify tells manifests, which would otherwise pass unseen, from documents, scripts and the settings of tools.
func (r *Review) classify(t *tree.Tree, file string) stray {
	name := path.Base(file)
	aside := slices.ContainsFunc(strings.Split(path.Dir(file), "/"), func(dir string) bool { return slices.Contains(asides, dir) })
	switch {
	case r.Config.Ignore.Match(file):
		return stray{reason: report.ReasonConfigured}
	case aside || !t.IsFile(file):
		return stray{reason: report.ReasonNotDeployable}
	case strings.HasSuffix(name, "sonnet") && !hasKubernetesJsonnet(t):
		return stray{reason: report.ReasonNotDeployable}
	case sourceFile.MatchString(name):
		return stray{reason: report.ReasonUnreadable, err: fmt.Errorf("no app that sebumi can render uses it")}
	case !templateFile.MatchString(name):
		return stray{reason: report.ReasonNotDeployable}
	}
	text, err := t.ReadFile(file)
	if err == nil && (!versionKey.Match(text) || !kindKey.Match(text)) {
		if name == "values.yaml" {
			return stray{reason: report.ReasonNotDeployed}
		}
		return stray{reason: report.ReasonNotDeployable}
	}
	documents, parseErr := yamltext.Documents(file, text)
	if err = cmp.Or(err, parseErr); err != nil {
		return stray{reason: report.ReasonUnreadable, err: err}
	}
	found := stray{reason: report.ReasonNotDeployable}
	for i := range documents {
		objects, err := model.FromNodes(file, documents[i:i+1])
		if err != nil && yamltext.LooksTemplated(text) {
			return stray{reason: report.ReasonUnreadable, err: fmt.Errorf("it is a template that no app renders")}
		}
		for _, o := range objects {
			if o.Name != "" && !slices.Contains(toolGroups, o.Group) && (o.Group != "" || o.Version == "v1") {
				found.reason, found.objects = report.ReasonNotDeployed, append(found.objects, o)
			}
		}
	}
	return found
}

var kubernetesWord = regexp.MustCompile(`(?i)apiVersion|kube|k8s|ksonnet|tanka|\bk\.libsonnet`)

// hasKubernetesJsonnet reports whether any jsonnet of a tree speaks of Kubernetes. Other tools use that language too.
func hasKubernetesJsonnet(t *tree.Tree) bool {
	return slices.ContainsFunc(t.Files(), func(name string) bool {
		if !strings.HasSuffix(name, "sonnet") && path.Base(name) != "jsonnetfile.json" {
			return false
		}
		text, err := t.ReadFile(name)
		return err != nil || kubernetesWord.Match(text) || kubernetesWord.MatchString(name)
	})
}

// undeployed reports the changed files that no app reads, and what the change leaves without a deployer.
func (r *Review) undeployed() *report.Report {
	result, head := &report.Report{}, r.Change.Head
	if len(r.base.Files()) == 0 {
		return result // With no base, every file counts as changed.
	}
	var reads, deployed []string
	for _, app := range head.Apps {
		reads = append(reads, app.Reads...)
		if app.Declaration != nil {
			deployed = append(deployed, app.Reads...)
		}
	}
	for _, root := range r.Roots(r.head) {
		reads = append(reads, root.Reads...)
	}
	slices.Sort(reads)
	slices.Sort(deployed)
	before := map[string]bool{}
	for _, app := range r.Change.Apps {
		// An app that does not render may have lost track of its files.
		if app.Base != nil && (app.Head == nil || app.Head.Rendered()) {
			for _, file := range model.Reached(r.head.Files(), app.Base.Reads) {
				before[file] = true
			}
		}
		if top := app.Head; top != nil && top.Declaration == nil && top.File != "" && r.touches(app) {
			if list := r.nearestKustomization(top.File, deployed); list != "" {
				result.Findings = append(result.Findings, r.notDeployed(top.File, "no deployer applies it", deployed))
			}
		}
	}
	candidates := slices.Collect(maps.Keys(before))
	if r.opts.Shard.Index == 0 {
		candidates = append(candidates, r.Files...)
	}
	slices.Sort(candidates)
	for _, file := range slices.Compact(candidates) {
		if model.Reads(reads, file) {
			continue
		}
		found := r.classify(r.head, file)
		_, changed := slices.BinarySearch(r.Files, file)
		if changed {
			r.strays[file] = found
		}
		switch {
		case found.reason == report.ReasonNotDeployed && before[file]:
			result.Findings = append(result.Findings, r.notDeployed(file, "the base deploys it, and the head does not", reads))
		case found.reason == report.ReasonNotDeployed:
			result.Findings = append(result.Findings, r.notDeployed(file, "it changes, and has no effect: no app reads it", reads))
			result.Skipped = append(result.Skipped,
				report.Skip{What: file, Why: "changed, but no app reads it", Reason: found.reason, Unverified: true})
		case found.reason == report.ReasonUnreadable && changed:
			result.Skipped = append(result.Skipped, report.Skip{What: file, Reason: found.reason, Inconclusive: true, Why: fmt.Sprintf(
				"it looks deployable, and was not judged: %v; declare its app under `apps` in sebumi.yaml, or add `ignore: [%q]`",
				found.err, file)})
		}
	}
	return result
}

func (r *Review) notDeployed(file, why string, reads []string) report.Finding {
	fix := "name its directory in a Flux Kustomization, in an Argo CD Application, or under `apps` in sebumi.yaml"
	if path.Base(file) == "values.yaml" {
		fix = "give it to a release, or name its chart under `apps` in sebumi.yaml"
	} else if list := r.nearestKustomization(file, reads); list != "" {
		entry := strings.TrimPrefix(file, strings.TrimPrefix(path.Dir(list)+"/", "./"))
		if yamltext.IsKustomization(entry) {
			entry = path.Dir(entry)
		}
		fix = fmt.Sprintf("list %s under `resources` in %s", entry, list)
	}
	return report.Finding{
		Rule: report.RuleNotDeployed, Severity: report.Warning, File: file, Message: why,
		Fix: fmt.Sprintf("%s; if it is not meant to be deployed, delete it, or add `ignore: [%q]` to sebumi.yaml", fix, file),
	}
}

// nearestKustomization finds the closest one beside or above a file that is among reads, or returns "".
func (r *Review) nearestKustomization(file string, reads []string) string {
	for dir := path.Dir(file); ; dir = path.Dir(dir) {
		if name, ok := kustomize.File(r.head, dir); ok && name != file && model.Reads(reads, name) {
			return name
		}
		if dir == "." {
			return ""
		}
	}
}

// checkStrays runs the rules that need no other object on each changed manifest that no app reads, or whose app does not render.
func (r *Review) checkStrays(ctx context.Context, in check.Input) ([]report.Finding, error) {
	alone := &change.Change{Base: &model.Model{Tree: r.base}, Head: &model.Model{Tree: r.head}, Files: r.Files}
	strays, unjudged := maps.Clone(r.strays), r.unjudgedFiles()
	for file := range unjudged {
		strays[file] = r.classify(r.head, file)
	}
	for _, file := range slices.Sorted(maps.Keys(strays)) {
		// A patch lacks most of its object's fields.
		if len(strays[file].objects) == 0 || unjudged[file] == "" && strings.Contains(file, "patch") {
			continue
		}
		app := func(side *model.Model, objects []*model.Object) *model.App {
			side.Apps = append(side.Apps, &model.App{
				Name: file, Path: path.Dir(file), File: file, Cluster: file, Reads: []string{file},
				Output: model.Output{Objects: objects},
			})
			return side.Apps[len(side.Apps)-1]
		}
		alone.Apps = append(alone.Apps,
			&change.App{Base: app(alone.Base, r.classify(r.base, file).objects), Head: app(alone.Head, strays[file].objects)})
		if unjudged[file] == "" {
			r.tried[file] = change.Outcome{Depth: report.Static}
		}
	}
	if len(alone.Apps) == 0 {
		return nil, nil
	}
	if err := alone.Resolve(ctx, func(*model.App, model.ID) bool { return false }); err != nil {
		return nil, err
	}
	in.Change, in.Base.Model, in.Head.Model, in.Alone = alone, alone.Base, alone.Head, true
	result, err := check.Run(ctx, in)
	if err != nil {
		return nil, err
	}
	// A build may add any field to what a file has, but hardly takes a wrong one out.
	found := slices.DeleteFunc(result.Report.Findings, func(f report.Finding) bool {
		return unjudged[f.App] != "" && (f.Existing || f.Rule != "unknown-field" && f.Rule != "invalid-text")
	})
	locate(alone, found)
	return found, nil
}
