package model

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/sebumi/sebumi/internal/syntax/yamltext"
	"github.com/sebumi/sebumi/internal/tree"
)

// Deployer is the program that applies an app.
type Deployer string

// The deployers, as reports name them. Code asks a field of App or Policy, and not which of these an app has.
const (
	// Kustomize is a kustomization that nothing in the repository deploys.
	Kustomize Deployer = "kustomize"
	// Flux is a Flux Kustomization.
	Flux Deployer = "flux"
	// FluxHelm is a Flux HelmRelease.
	FluxHelm Deployer = "flux-helm"
	// FluxOperator is a ResourceSet or a FluxInstance.
	FluxOperator Deployer = "flux-operator"
	// ArgoCD is an Application, written out or generated.
	ArgoCD Deployer = "argocd"
	// Plain is a directory of manifests, which someone applies by hand.
	Plain Deployer = "manifests"
	// Ytt is a directory of ytt templates.
	Ytt Deployer = "ytt"
	// Helm is a chart that nothing in the repository installs, or that sebumi.yaml declares.
	Helm Deployer = "helm"
	// Helmfile is a helmfile in one environment, or one of its releases.
	Helmfile Deployer = "helmfile"
	// Jsonnet is a jsonnet file that nothing in the repository deploys.
	Jsonnet Deployer = "jsonnet"
)

// Placeholder starts every value that stands for one from outside the repository, such as a secret.
const Placeholder = "sebumi-placeholder"

// App is something that a deployer applies.
type App struct {
	// Name is unique in its tree and the same in the next revision. For Kustomize and Ytt it is Path.
	Name     string
	Deployer Deployer
	// Path is the directory that is built, if it is in this repository.
	Path string
	// Why says how the app was found.
	Why string
	// File and Line are where the app is declared.
	File string
	Line int
	// Declaration is the Kustomization, HelmRelease or Application as its parent rendered it, and otherwise nil.
	Declaration *Object
	// DeclaredBy is the object of its parent that makes the app: Declaration itself, or the generator that made that.
	DeclaredBy *Object
	// Chart is the chart that an app with no Declaration takes from a repository.
	Chart struct{ Repository, Name, Version string }
	// Policy says how its deployer applies it.
	Policy Policy
	// Parent names the app whose output holds Declaration.
	Parent string
	// Cluster is shared by apps known to run side by side. Empty means unknown.
	Cluster string
	// Environment is empty for an app outside the declared environments.
	Environment string
	// Namespace is where objects that name none go. Empty means "default".
	Namespace string
	// DependsOn names the apps that the deployer makes ready first.
	DependsOn []string
	// Reads holds each file that the app reads or looks for.
	// A name that ends in "/" stands for everything below it, and "./" for the whole tree.
	Reads []string
	// InputDigest covers what other apps hand it: its declaration, its sources, and the ConfigMaps and Secrets
	// that hold its values. An app is affected when this differs or when a file that it reads does.
	InputDigest string

	// UnknownRevisions are those that the app names of this repository and that the checkout lacks.
	// The tree under review stands in for them.
	UnknownRevisions []UnknownRevision
	// GuessedValues is set when the app is, or is below, a chart that is rendered with nothing but its defaults.
	GuessedValues bool
	// UnlistedTop is set when no cluster lists the app, so that it is most likely switched off. It names its top-level app.
	UnlistedTop string
	// SelfContained is set when the app is a kustomization that is known to need no download.
	SelfContained bool

	// Output is set by Model.Render.
	Output
	rendered sync.Once
}

// UnknownRevision is a branch, a tag or a commit that the checkout lacks.
type UnknownRevision struct {
	Name string
	// Certain is set if the checkout is complete, so that the revision does not exist.
	Certain bool
}

// ClusterSeparator joins an environment's name to that of one of its clusters, as in "production:eu".
// An app whose Cluster is the environment alone may run in any of them.
const ClusterSeparator = ":"

// MayRunBeside reports whether two apps share a cluster, or may.
func (a *App) MayRunBeside(other *App) bool {
	return SameOrUnknown(a.Cluster, other.Cluster) ||
		strings.HasPrefix(a.Cluster, other.Cluster+ClusterSeparator) || strings.HasPrefix(other.Cluster, a.Cluster+ClusterSeparator)
}

// SameOrUnknown reports whether two names are equal, or one of them is empty.
func SameOrUnknown(a, b string) bool { return a == b || a == "" || b == "" }

// Treat says how the app's deployer treats one of its objects.
func (a *App) Treat(o *Object) Treatment {
	treatment := a.Policy.Treat(o.View())
	if a.Policy.Helm && o.IsCRD() && len(a.Releases) > 0 && slices.Contains(a.Releases[0].CRDs, o) {
		treatment.Untracked, treatment.NoPrune, treatment.NoCascade = true, true, true
	}
	return treatment
}

// Place gives the identity that an object has once the deployer has put it in a namespace.
// A custom kind is taken to have a namespace, since only its CRD can tell otherwise.
func (a *App) Place(id ID) ID {
	if id.ClusterScoped() {
		id.Namespace = ""
	} else {
		id.Namespace = cmp.Or(id.Namespace, a.Namespace, "default")
	}
	return id
}

// Output is the result of rendering an app.
type Output struct {
	// Objects are what the deployer would apply, Helm's hooks and CRDs included.
	Objects []*Object
	// Err is why there are none. It matches fault.ErrUnavailable when the repository is not to blame.
	Err error
	// Skipped is why the app cannot be rendered by design, such as a plugin.
	Skipped string
	// Gaps are the parts that cannot be seen. Objects holds the rest.
	Gaps []Gap
	// Unresolved lists what was replaced by a placeholder or left out.
	Unresolved []string
	// Encrypted lists the objects that the deployer must decrypt. Objects has them with placeholders.
	Encrypted []ID
	// Repeated lists the objects that a directory has twice, with different contents. Objects has the last.
	Repeated []ID
	// Undefined lists the Flux variables that have no value and no default.
	Undefined []Variable
	// Builds are the kustomize builds behind Objects, as the deployer runs them.
	Builds []Build
	// Releases are the charts behind Objects. Helm installs that of a FluxHelm app; other deployers only template them.
	Releases []*Release
}

// Rendered reports whether Objects is the app's output, but for its Gaps.
func (o *Output) Rendered() bool { return o.Err == nil && o.Skipped == "" }

// Variable is a use of a Flux variable.
type Variable struct {
	Name   string
	Object ID
	// InScript is set when a script in the object sets the variable itself.
	InScript bool
}

// Build is one run of kustomize.
type Build struct {
	// Tree holds the deployer's own edits to the kustomization.
	Tree *tree.Tree
	Dir  string
	// Unrestricted lets a kustomization load files from anywhere in Tree.
	Unrestricted bool
	// NoHelm refuses charts, as Flux does.
	NoHelm bool
}

// Release is a chart with its values.
type Release struct {
	Name, Namespace string
	// StorageNamespace holds Helm's records of the release. Empty means Namespace.
	StorageNamespace string
	// Chart holds the chart's files by their names within it, with its dependencies under charts/.
	Chart map[string][]byte
	// Values are the user's, without the chart's defaults.
	Values map[string]any
	// CRDs are those of the rendered objects that come from the chart's crds/ directories.
	CRDs []*Object
	// SkipsSchema is set when the deployer does not check the values against the chart's schema.
	SkipsSchema bool
	// PostRender changes Helm's output before it is applied. It may be nil.
	PostRender func(manifests []byte) ([]byte, error)
	// HooksSkipPostRender keeps hooks from PostRender, as Helm 3 does.
	HooksSkipPostRender bool
	// Unresolved lists what rendering it left out, and Gaps the dependencies that could not be had.
	Unresolved []string
	Gaps       []Gap
}

// ChartName is the name in the chart's Chart.yaml.
func (r *Release) ChartName() string {
	documents, _ := yamltext.Documents("Chart.yaml", r.Chart["Chart.yaml"]) // Helm has read it.
	if len(documents) == 0 {
		return ""
	}
	return yamltext.Text(documents[0], "name")
}
