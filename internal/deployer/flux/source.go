package flux

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render"
	"github.com/sebumi/sebumi/internal/tree"
)

// bootstrapName is the name that `flux bootstrap` and the Flux Operator give the cluster's own repository.
const bootstrapName = "flux-system"

type sourceSpec struct {
	URL string `json:"url"`
	Ref struct {
		Branch       string `json:"branch"`
		Tag          string `json:"tag"`
		SemVer       string `json:"semver"`
		SemVerFilter string `json:"semverFilter"`
		Name         string `json:"name"`
		Commit       string `json:"commit"`
		Digest       string `json:"digest"`
	} `json:"ref"`
	Ignore        *string `json:"ignore"`
	LayerSelector struct {
		MediaType string `json:"mediaType"`
	} `json:"layerSelector"`
}

func decodeSpec[Spec any](o *model.Object) (Spec, error) {
	var object struct {
		Spec Spec `json:"spec"`
	}
	if err := o.Decode(&object); err != nil {
		return object.Spec, fmt.Errorf("%s is invalid: %w", o, err)
	}
	return object.Spec, nil
}

// artifact is the files that a source offers.
type artifact struct {
	// local holds them if they come from the tree under review, and open fetches them otherwise.
	local *tree.Tree
	open  func(context.Context) (*tree.Tree, error)
	// root is where the artifact's top lies in its tree.
	root string
	// moved is set when its files have other names than in the repository.
	moved bool
	// ignore replaces the default exclusions, unless it is nil.
	ignore *string
	// digest gives that of an OCI artifact, and is nil for any other.
	digest func(context.Context) (string, error)
	// ignored lists the files that the app reads, and that the artifact lacks.
	ignored []string
	// skipped is why it cannot be had.
	skipped string
}

func localArtifact(t *tree.Tree) artifact {
	return artifact{local: t, open: func(context.Context) (*tree.Tree, error) { return t, nil }}
}

// ownArtifact is this repository as a source. A pipeline may push any one of its directories as an OCI artifact or a bucket.
func (p *planner) ownArtifact(ref reference) artifact {
	own := localArtifact(p.repo.KustomizeTree())
	if root := p.repo.PathsRoot(); ref.Kind != "GitRepository" && root != "." {
		own.root = root
	}
	return own
}

// isPushedFromHere reports whether an OCI artifact is what a pipeline makes of every commit of this repository:
// it has the repository's name and a tag that moves, and the wanted directory is here.
func (p *planner) isPushedFromHere(ref reference, spec sourceSpec, dir string) bool {
	moves := spec.Ref.Digest == "" && spec.Ref.SemVer == "" && slices.Contains([]string{"", "latest", "main", "master"}, spec.Ref.Tag)
	named := slices.ContainsFunc(p.tools.Remotes(), func(remote string) bool {
		return strings.EqualFold(strings.TrimSuffix(path.Base(remote), ".git"), path.Base(spec.URL))
	})
	// A directory that the change removes must still be looked for here, so its parent is enough.
	wanted := path.Join(p.ownArtifact(ref).root, render.Clean(dir))
	return moves && named && render.Clean(dir) != "." &&
		(p.tools.Tree.IsDir(wanted) || path.Dir(wanted) != "." && p.tools.Tree.IsDir(path.Dir(wanted)))
}

// artifact resolves a source, of which dir is wanted.
func (p *planner) artifact(ctx context.Context, ref reference, dir string) (artifact, error) {
	if ref.Kind == "ExternalArtifact" {
		return p.generated(ctx, ref)
	}
	source := p.find(sourceGroup, ref)
	if source == nil {
		// Bootstrapping makes this source, outside the repository.
		if own := p.ownArtifact(ref); ref.Name == bootstrapName || render.Clean(dir) != "." &&
			own.local.IsDir(path.Join(own.root, dir)) {
			p.Waiting = p.Waiting && ref.Name != bootstrapName
			return own, nil
		}
		return artifact{skipped: fmt.Sprintf("its source, %s, is not in the repository", ref)}, nil
	}
	spec, err := decodeSpec[sourceSpec](source)
	if err != nil {
		return artifact{}, err
	}
	found := artifact{ignore: spec.Ignore}
	switch self := ref.Name == bootstrapName || p.tools.IsSelf(spec.URL, dir); {
	case ref.Kind == "GitRepository" && self:
		if pinned := p.tools.Pinned(ctx, cmp.Or(spec.Ref.Commit, spec.Ref.Name, spec.Ref.Tag)); pinned != nil {
			found.open = localArtifact(pinned).open
			break
		}
		fallthrough
	case ref.Name == bootstrapName || ref.Kind == "OCIRepository" && p.isPushedFromHere(ref, spec, dir):
		found = p.ownArtifact(ref)
		found.ignore = spec.Ignore
	case strings.Contains(spec.URL, model.Placeholder):
		found.skipped = fmt.Sprintf("the address of %s comes from a variable that is set outside the repository: "+
			"give it under render.variables in sebumi.yaml", ref)
	case ref.Kind == "GitRepository":
		found.open = func(ctx context.Context) (*tree.Tree, error) { return clone(ctx, p.tools.Fetch, spec) }
	case ref.Kind == "OCIRepository":
		wanted := fetch.ArtifactRef{
			Tag: spec.Ref.Tag, Digest: spec.Ref.Digest, SemVer: spec.Ref.SemVer, SemVerFilter: spec.Ref.SemVerFilter,
			MediaType: spec.LayerSelector.MediaType,
		}
		found.open = func(ctx context.Context) (*tree.Tree, error) { return p.tools.Fetch.Artifact(ctx, spec.URL, wanted) }
		found.digest = func(ctx context.Context) (string, error) { return p.tools.Fetch.ArtifactDigest(ctx, spec.URL, wanted) }
	default:
		found.skipped = fmt.Sprintf("a source of kind %s is not read", ref.Kind)
	}
	return found, nil
}

// clone follows the controller's order: commit, name, semver, tag, branch.
func clone(ctx context.Context, client *fetch.Client, spec sourceSpec) (*tree.Tree, error) {
	revision := cmp.Or(spec.Ref.Commit, spec.Ref.Name)
	if revision == "" && spec.Ref.SemVer != "" {
		var err error
		if revision, err = client.NewestGitTag(ctx, spec.URL, spec.Ref.SemVer); err != nil {
			return nil, err
		}
	}
	return client.Repo(ctx, spec.URL, cmp.Or(revision, spec.Ref.Tag, spec.Ref.Branch, "master"))
}
