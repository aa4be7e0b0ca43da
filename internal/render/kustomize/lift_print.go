package kustomize

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/sebumi/sebumi/internal/schema"
)

// podParts are the large fields of a pod. The largest schemas spell them out many times, so each is printed only once.
var podParts = []string{"affinity", "containers", "ephemeralContainers", "initContainers", "volumes"}

// printBody prints a schema, or returns nil if kustomize must see it.
func printBody(body []byte, depth int) []byte {
	parts := map[string][]byte{}
	rest := schema.CutBlocks(body, func(part []byte) string {
		if len(part) < minLifted {
			return ""
		}
		stub := stubPrefix + strconv.Itoa(len(parts))
		parts[stub] = part
		return stub
	}, podParts...)
	if len(parts) > 0 {
		if text := printAround(rest, parts, depth); text != nil {
			return text
		}
	}
	return printBlock(body, depth)
}

// printAround prints a block with the parts in place of their stubs. It returns nil unless each stub is a field's value,
// and nowhere else: the cut may have been in a description.
func printAround(rest []byte, parts map[string][]byte, depth int) (out []byte) {
	node := parseBlock(rest)
	if node == nil {
		return nil
	}
	texts := map[string][]byte{}
	eachField(node, depth, func(value string, depth int) {
		if part, ok := parts[value]; ok {
			texts[value] = printed[remember(part, depth, printBlock)]
		}
	})
	around := printAt(node, depth)
	if len(texts) != len(parts) || bytes.Count(around, []byte(stubPrefix)) != len(parts) {
		return nil
	}
	for line := range bytes.Lines(around) {
		if at := bytes.Index(line, []byte(stubPrefix)); at >= 0 {
			if line = texts[string(line[at:len(line)-1])]; line == nil {
				return nil
			}
		}
		out = append(out, line...)
	}
	return out
}

// eachField visits the values that are under mappings alone.
func eachField(node *kyaml.Node, depth int, visit func(value string, depth int)) {
	for i := 1; node.Kind == kyaml.MappingNode && i < len(node.Content); i += 2 {
		visit(node.Content[i].Value, depth)
		eachField(node.Content[i], depth+1, visit)
	}
}

func printBlock(block []byte, depth int) []byte {
	if node := parseBlock(block); node != nil {
		return printAt(node, depth)
	}
	return nil
}

// parseBlock reads one key with a mapping under it.
func parseBlock(block []byte) *kyaml.Node {
	node, err := kyaml.Parse(strings.ReplaceAll(string(block), "\r\n", "\n"))
	if err != nil || len(node.Content()) != 2 || node.Content()[1].Kind != kyaml.MappingNode {
		return nil
	}
	// Kustomize refuses an empty item, and an anchor may be used outside the block.
	if hasNil, _ := node.HasNilEntryInList(); hasNil || hasAnchors(node.YNode()) {
		return nil
	}
	return node.YNode()
}

func hasAnchors(node *kyaml.Node) bool {
	return node.Anchor != "" || node.Tag == kyaml.MergeTag || slices.ContainsFunc(node.Content, hasAnchors)
}

// printAt prints a block at the depth that it will have, since that decides where long lines break.
func printAt(node *kyaml.Node, depth int) []byte {
	for range depth {
		node = &kyaml.Node{Kind: kyaml.MappingNode, Content: []*kyaml.Node{kyaml.NewStringRNode("a").YNode(), node}}
	}
	text, err := printResource(&resource.Resource{RNode: *kyaml.NewRNode(node)})
	if err != nil {
		return nil
	}
	return bytes.SplitAfterN(text, []byte("\n"), depth+1)[depth]
}
