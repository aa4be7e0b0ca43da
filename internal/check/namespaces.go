package check

import (
	"bytes"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/change"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/model/reference"
	"github.com/sebumi/sebumi/internal/prose"
)

// leastNamespaces is how many a cluster's files must declare to show that its namespaces are made there.
const leastNamespaces = 3

// givenNamespace matches those that Kubernetes, a distribution or a deployer's installation makes.
var givenNamespace = regexp.MustCompile(`^(default|flux-system|argocd|(kube|openshift|cattle|gke)(-.*)?)$`)

// missingNamespaces finds the objects that a change puts into a namespace that nothing makes.
func missingNamespaces(ctx context.Context, c *checker, app *change.App) (found []finding) {
	if app.Head.Declaration == nil || app.Head.GuessedValues || app.Head.UnlistedTop != "" || len(c.Base.Apps) == 0 {
		return nil
	}
	seen := map[string]bool{}
	for _, o := range app.Objects {
		name := o.ID.Namespace
		if o.Head == nil || o.Base != nil || o.To != app.Head || name == "" || seen[name] {
			continue
		}
		if clusterScoped, known := c.head.scope(ctx, app.Head, o.Head); clusterScoped || !known {
			continue
		}
		seen[name] = true
		if others := c.namespacesWithout(ctx, app.Head, name); len(others) >= leastNamespaces {
			const message = "it is in the namespace %s, which no app makes, though the repository declares the other namespaces"
			f := errorAt("dangling-reference", o.Head, "metadata.namespace", message, name)
			if meant := prose.Meant(name, others); meant != "" {
				f.Message += ": did you mean " + meant + "?"
			}
			found = append(found, f.withFix("correct the namespace, or add a Namespace"))
		}
	}
	return found
}

// namespacesWithout lists the Namespaces of an app's cluster, if there is no sign that it has this one.
func (c *checker) namespacesWithout(ctx context.Context, app *model.App, name string) (others []string) {
	if givenNamespace.MatchString(name) || isVariable(app, name) || strings.Contains(name, "{") {
		return nil
	}
	// What the base has there shows that the namespace comes from outside.
	isThere := func(other *model.App) bool {
		return other.Namespace == name || slices.ContainsFunc(other.Objects, func(o *model.Object) bool { return o.Namespace == name })
	}
	ref := reference.Reference{App: app, To: model.ID{Kind: "Namespace", Name: name}}
	// The cheapest signs come first.
	if len(c.head.graph.InApp(ref)) > 0 ||
		slices.ContainsFunc(c.Base.Beside(app), func(other *model.App) bool { return other.Namespace == name }) ||
		c.mayMakeNamespace(app, name) || slices.ContainsFunc(c.base.mentioning(ctx, app, name), isThere) ||
		len(c.head.graph.Resolve(ctx, ref)) > 0 {
		return nil
	}
	// An app that does not render may be the one that declares it.
	files := c.head.filesWith("kind: Namespace", name)
	if slices.ContainsFunc(c.Head.Beside(app), func(other *model.App) bool {
		return model.Reaches(files, other.Reads) && len(c.Head.Rendered(ctx, other)) == 0
	}) {
		return nil
	}
	for _, t := range c.head.graph.Candidates(ctx, ref) {
		others = append(others, t.Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(others)))
}

// mayMakeNamespace looks at the deployers' options, the parts that cannot be seen, Terraform, scripts and the snapshot.
func (c *checker) mayMakeNamespace(app *model.App, name string) bool {
	if c.Head.Snapshots[app.Environment].Find(model.ID{Kind: "Namespace", Name: name}) != nil {
		return true
	}
	for _, other := range c.Head.Beside(app) {
		if other.Namespace == name && (other.Policy.CreateNamespace || other.Policy.Install.CreateNamespace) {
			return true
		}
		if pair := c.affected[other.Name]; pair != nil && other.Rendered() && other.MayHide("Namespace", name) &&
			(len(model.TouchedGaps(other, pair.Base, c.Change.Files)) > 0 ||
				slices.ContainsFunc(other.Gaps, func(gap model.Gap) bool { return strings.Contains(gap.What, name) })) {
			return true
		}
	}
	return slices.ContainsFunc(c.Head.Tree.Files(), func(file string) bool {
		if !slices.Contains([]string{".tf", ".tfvars", ".sh"}, path.Ext(file)) && path.Base(file) != "Makefile" {
			return false
		}
		text, _ := c.Head.Tree.ReadFile(file) // One that cannot be read makes nothing.
		return bytes.Contains(text, []byte("namespace")) && bytes.Contains(text, []byte(name))
	})
}

// namespacedGroups are common API groups in which only the kinds with "Cluster" in their names are cluster-scoped.
var namespacedGroups = []string{
	"monitoring.coreos.com", "cert-manager.io", "external-secrets.io", "keda.sh", "bitnami.com", "traefik.io", "traefik.containo.us",
	"networking.istio.io", "security.istio.io", "postgresql.cnpg.io", "route.openshift.io", "argoproj.io", "volsync.backube",
	"helm.toolkit.fluxcd.io", "source.toolkit.fluxcd.io", "kustomize.toolkit.fluxcd.io", "image.toolkit.fluxcd.io",
	"notification.toolkit.fluxcd.io",
}

// scope reports whether an object has no namespace, and whether that is known.
func (r *revision) scope(ctx context.Context, app *model.App, o *model.Object) (clusterScoped, known bool) {
	if model.IsBuiltIn(o.Group) {
		return o.ClusterScoped(), true
	}
	if slices.Contains(namespacedGroups, o.Group) && !strings.Contains(o.Kind, "Cluster") {
		return false, true
	}
	crd := r.findCRD(ctx, app, o).object
	return crd != nil && crd.Text("spec", "scope") == "Cluster", crd != nil
}
