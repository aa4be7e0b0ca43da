package argocd

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/deployer"
	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/model/reference"
)

// References lists the project that an Application belongs to.
func (Deployer) References() []reference.Row {
	// Argo CD makes the project "default" by itself.
	unlessDefault := func(ref reference.Reference, _ any) []reference.Reference {
		if ref.To.Name == "default" {
			return nil
		}
		return []reference.Reference{ref}
	}
	row := reference.Row{From: "Application." + group, Field: "spec.project", To: "AppProject", AnyNamespace: true, Internal: true}
	row.Refine = unlessDefault
	inTemplate := row
	inTemplate.From, inTemplate.Field = "ApplicationSet."+group, "spec.template.spec.project"
	return []reference.Row{row, inTemplate}
}

// Governs takes AppProjects.
func (Deployer) Governs(o *model.Object) bool { return o.Is(group, "AppProject") }

// Refusals finds the objects that an Application repeats, and what its project does not permit.
func (Deployer) Refusals(_ context.Context, app deployer.Judged) (refusals []deployer.Refusal) {
	if app.Declaration == nil || !app.Declaration.Is(group, "Application") {
		return nil
	}
	for _, id := range app.Repeated {
		refusals = append(refusals, deployer.Refusal{Object: id, Field: "metadata.name", Fix: "give each its own name",
			Message: "the app has two different objects of this name, and Argo CD applies only the last"})
	}
	return append(refusals, againstProject(app)...)
}

// againstProject holds an Application against its project, if that is in the repository.
func againstProject(app deployer.Judged) (refusals []deployer.Refusal) {
	// The project is on Argo CD's own cluster, beside the Application.
	home, name := cmp.Or(app.Model.App(app.Parent), app.App), app.Declaration.Text("spec", "project")
	if usual := usualNamespace(home, app.Declaration); usual != "" && len(app.Mentioning(home, "sourceNamespaces")) == 0 {
		return []deployer.Refusal{{
			Object: app.Declaration.ID, Field: "metadata.namespace",
			Fix: "put it into " + usual + "; its own objects go to spec.destination.namespace",
			Message: fmt.Sprintf("it is in the namespace %s, where Argo CD does not look: the Applications beside it are in %s, "+
				"and no project has sourceNamespaces", app.Declaration.Namespace, usual),
		}}
	}
	for _, holder := range app.Mentioning(home, "AppProject") {
		for _, o := range holder.Objects {
			if !o.Is(group, "AppProject") || o.Name != name {
				continue
			}
			var object struct{ Spec project }
			o.DecodeLeniently(&object)
			// Of several projects of one name, we cannot tell which is this Application's.
			if refusals = object.Spec.refusals(app, name); len(refusals) == 0 || hasVariable(string(o.YAML())) {
				return nil
			}
		}
	}
	// A global project adds to what the others permit.
	if len(refusals) > 0 && len(app.Mentioning(home, "globalProjects")) > 0 {
		return nil
	}
	return refusals
}

// usualNamespace returns the namespace of all the other Applications of an app, if there are several and one stands apart.
func usualNamespace(home *model.App, one *model.Object) string {
	var others []string
	for _, o := range home.Objects {
		if o.Is(group, "Application") && o.Name != one.Name {
			if others = append(others, o.Namespace); o.Namespace != others[0] || o.Namespace == one.Namespace {
				return ""
			}
		}
	}
	if len(others) < 2 || one.Namespace == "" {
		return ""
	}
	return others[0]
}

func (p project) refusals(app deployer.Judged, name string) (refusals []deployer.Refusal) {
	refuse := func(object model.ID, field, what, list string) {
		refusals = append(refusals, deployer.Refusal{
			Object: object, Field: field, Fix: "change the app, or permit that under spec." + list + " of AppProject/" + name,
			Message: fmt.Sprintf("the project %s does not permit %s, so Argo CD does not sync %s", name, what, app.Declaration),
		})
	}
	var object struct{ Spec applicationFields }
	app.Declaration.DecodeLeniently(&object)
	spec := object.Spec
	if len(spec.Sources) == 0 && !p.permitsSource(spec.Source.RepoURL) {
		refuse(app.Declaration.ID, "spec.source.repoURL", "the repository "+fetch.Public(spec.Source.RepoURL), "sourceRepos")
	}
	for i, source := range spec.Sources {
		if !p.permitsSource(source.RepoURL) {
			field := fmt.Sprintf("spec.sources[%d].repoURL", i)
			refuse(app.Declaration.ID, field, "the repository "+fetch.Public(source.RepoURL), "sourceRepos")
		}
	}
	to := spec.Destination
	if !p.permitsDestination(to) {
		what := fmt.Sprintf("the namespace %q on %s", to.Namespace, cmp.Or(to.Name, to.Server))
		refuse(app.Declaration.ID, "spec.destination", what, "destinations")
	}
	for _, o := range app.Objects {
		clusterScoped, known := app.Scope(o)
		to.Namespace = cmp.Or(o.Namespace, spec.Destination.Namespace)
		asCluster := matchesKind(p.ClusterResourceWhitelist, o) && !matchesKind(p.ClusterResourceBlacklist, o)
		asNamespaced := (p.NamespaceResourceWhitelist == nil || matchesKind(p.NamespaceResourceWhitelist, o)) &&
			!matchesKind(p.NamespaceResourceBlacklist, o)
		switch {
		case asCluster && (clusterScoped || !known), app.Policy.Treat(o.View()).Hook.Never:
		case clusterScoped:
			refuse(o.ID, "kind", "the cluster-scoped kind "+o.Kind, "clusterResourceWhitelist")
		case !asNamespaced:
			refuse(o.ID, "kind", "the kind "+o.Kind, "namespaceResourceWhitelist")
		case to != spec.Destination && !p.permitsDestination(to):
			refuse(o.ID, "metadata.namespace", "the namespace "+to.Namespace, "destinations")
		}
	}
	return refusals
}

func hasVariable(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, model.Placeholder)
}

func matchesKind(patterns []kindPattern, o *model.Object) bool {
	matches := func(pattern, text string) bool {
		matched, _ := path.Match(pattern, text) // Argo CD passes over a bad pattern too.
		return matched
	}
	return slices.ContainsFunc(patterns, func(p kindPattern) bool {
		return matches(p.Group, o.Group) && matches(p.Kind, o.Kind) && matches(cmp.Or(p.Name, "*"), o.Name)
	})
}

// permitsSource says yes for a project with no list, whose repositories must be scoped to it by their Secrets.
func (p project) permitsSource(address string) bool {
	permitted := len(p.SourceRepos) == 0
	if address == "" || hasVariable(address) {
		return true
	}
	for _, pattern := range p.SourceRepos {
		pattern, denies := strings.CutPrefix(pattern, "!")
		matches := matchGlob(normalURL(pattern), normalURL(address), "[^/]")
		if denies && matches {
			return false
		}
		permitted = permitted || denies || matches
	}
	return permitted
}

var scpAddress = regexp.MustCompile(`^([^/:]+@[^/:]+):`)

// normalURL spells a repository as Argo CD does in order to compare it.
func normalURL(address string) string {
	address = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(address)), ".git")
	return strings.TrimPrefix(scpAddress.ReplaceAllString(address, "$1/"), "ssh://")
}

// permitsDestination says yes where it would take the name of a cluster that is given by its server, or the reverse.
func (p project) permitsDestination(to destination) bool {
	if to.Name == ownClusterName || to.Server == ownClusterServer {
		to.Name, to.Server = ownClusterName, ownClusterServer
	}
	// matches takes a pattern that may be negated by a "!".
	matches := func(pattern, value string) (allows, denies bool) {
		pattern, negated := strings.CutPrefix(pattern, "!")
		matched := matchGlob(pattern, value, ".")
		return matched != negated, matched && negated
	}
	permitted := len(p.Destinations) == 0 || hasVariable(fmt.Sprint(to))
	for _, d := range p.Destinations {
		byName, nameDenied := matches(d.Name, to.Name)
		byServer, serverDenied := matches(d.Server, to.Server)
		byNamespace, namespaceDenied := matches(d.Namespace, to.Namespace)
		byName, byServer = byName && to.Name != "", byServer && to.Server != ""
		mayBeCluster := to.Name == "" && d.Name != "" && d.Server == "" || to.Server == "" && strings.ContainsAny(d.Server, ":*") && d.Name == "" ||
			d.Name == "*" || d.Server == "*"
		switch {
		case (byName || byServer || mayBeCluster) && byNamespace:
			permitted = true
		case nameDenied && to.Name != "", serverDenied && to.Server != "" && byNamespace,
			namespaceDenied && (byServer || d.Server == "*"):
			return false
		}
	}
	return permitted
}

// matchGlob reads `*` and `?` as any of the characters that the expression `one` matches, and `**` as anything.
// It says yes to a pattern with choices or ranges, which it does not read.
func matchGlob(pattern, text, one string) bool {
	if pattern == "*" || strings.ContainsAny(pattern, "{[") {
		return true
	}
	expression := strings.NewReplacer(`\*\*`, ".*", `\*`, one+"*", `\?`, one).Replace(regexp.QuoteMeta(pattern))
	matched, _ := regexp.MatchString("^"+expression+"$", text) // It is quoted.
	return matched
}
