// Package schema turns CRDs and Kubernetes' own types into the files that teach kustomize about custom resources.
package schema

import (
	"bytes"
	"context"
	"sync"

	"github.com/sebumi/sebumi/internal/cache"
	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/render/document"
	"github.com/sebumi/sebumi/internal/tree"
)

// Catalog finds the CRDs that a repository has or installs. It is safe for concurrent use.
type Catalog struct {
	tree   *tree.Tree
	inTree func() map[groupKind][]found

	more    More
	outside cache.Memo[groupKind, []found]
}

type groupKind struct{ group, kind string }

type found struct {
	*crd
	file string
}

// More gives the CRDs of a kind that no file of a tree spells out.
type More func(ctx context.Context, group, kind string) []*model.Object

// NewCatalog reads nothing until it is asked. It calls more, which may be nil, once for each kind that the tree's own files lack.
func NewCatalog(t *tree.Tree, more More) *Catalog {
	c := &Catalog{tree: t, more: more}
	c.inTree = sync.OnceValue(c.scan)
	return c
}

// Tree is the repository that the catalog describes.
func (c *Catalog) Tree() *tree.Tree { return c.tree }

var mentionsCRD = tree.Holding("CustomResourceDefinition")

func (c *Catalog) scan() map[groupKind][]found {
	index := map[groupKind][]found{}
	for _, name := range c.tree.Having(mentionsCRD) {
		content, _ := c.tree.ReadFile(name) // Whoever needs the file reports it.
		addCRDs(index, name, content)
	}
	return index
}

func addCRDs(index map[groupKind][]found, file string, content []byte) {
	word := []byte("CustomResourceDefinition")
	if !bytes.Contains(content, word) {
		return
	}
	for _, part := range document.Split(content) {
		if !bytes.Contains(part, word) {
			continue
		}
		for _, d := range read(part).crds {
			key := groupKind{d.group, d.kind}
			index[key] = append(index[key], found{d, file})
		}
	}
}

// outsideTree reads the CRDs that more gives.
func (c *Catalog) outsideTree(ctx context.Context, kind groupKind) []found {
	if c.more == nil {
		return nil
	}
	return c.outside.Value(kind, func() []found {
		index := map[groupKind][]found{}
		for _, o := range c.more(ctx, kind.group, kind.kind) {
			addCRDs(index, "", o.YAML())
		}
		return index[kind]
	})
}

// CRD returns the definition of a kind that has this version, or any version for "", or nil.
// Of several, it takes the one whose file is nearest to dir.
func (c *Catalog) CRD(ctx context.Context, group, version, kind, dir string) *model.Object {
	if d := c.find(ctx, gvk{group, version, kind}, dir); d != nil {
		return d.object()
	}
	return nil
}

// InFiles is CRD without the search outside the tree.
func (c *Catalog) InFiles(group, version, kind, dir string) *model.Object {
	if d := nearest(c.inTree()[groupKind{group, kind}], version, dir); d != nil {
		return d.object()
	}
	return nil
}

func (c *Catalog) find(ctx context.Context, kind gvk, dir string) *crd {
	key := groupKind{kind.Group, kind.Kind}
	if d := nearest(c.inTree()[key], kind.Version, dir); d != nil {
		return d
	}
	return nearest(c.outsideTree(ctx, key), kind.Version, dir)
}

func nearest(candidates []found, version, dir string) (best *crd) {
	bestScore := -1
	for _, candidate := range candidates {
		if _, has := candidate.versions[version]; !has && version != "" {
			continue
		}
		if score := model.SharedDirectories(candidate.file, dir); score > bestScore {
			best, bestScore = candidate.crd, score
		}
	}
	return best
}

type gvk struct {
	Group   string `json:"group,omitempty"`
	Version string `json:"version,omitempty"`
	Kind    string `json:"kind"`
}
