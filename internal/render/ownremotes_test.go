package render

import (
	"testing"

	"github.com/sebumi/sebumi/internal/tree"
)

func TestWithOwnRemotes(t *testing.T) {
	remotes := func() []string { return []string{"git@github.com:acme/shop.git"} }
	for base, want := range map[string]string{
		"github.com/acme/shop/parts/proxy":                       "./../../parts/proxy",
		"https://github.com/acme/shop.git//parts/proxy?ref=HEAD": "./../../parts/proxy",
		"https://github.com/acme/shop//parts/proxy?ref=v1.0.0":   "",
		"https://github.com/other/shop//parts/proxy":             "",
		"https://github.com/acme/shop//apps":                     "",
		"https://github.com/acme/shop/raw/main/a.yaml":           "",
	} {
		const file = "apps/web/kustomization.yaml"
		text := func(base string) string { return "# Shared.\r\nresources:\r\n  - '" + base + "' # The proxy.\r\n" }
		if want == "" {
			want = base
		}
		if got, _ := WithOwnRemotes(tree.Memory(map[string]string{file: text(base)}), remotes).ReadFile(file); string(got) != text(want) {
			t.Errorf("%s becomes %q", base, got)
		}
	}
}
