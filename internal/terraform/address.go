package terraform

import (
	"regexp"
	"strings"
)

var (
	addressKeys    = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)
	addressModules = regexp.MustCompile(`^(module\.[^.]+\.)*`)
)

// declared gives "type.name" for a resource in any module.
func declared(address string) string {
	return addressModules.ReplaceAllString(addressKeys.ReplaceAllString(address, ""), "")
}

// matchesAddress reports whether a pattern stands for an address, a module or resource above it, or its type.
func matchesAddress(pattern, address string) bool {
	glob := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	kind, _, _ := strings.Cut(declared(address), ".")
	matches, err := regexp.Compile(`(?s)^` + glob + `($|[.\[])`)
	return err == nil && (matches.MatchString(address) || matches.MatchString(kind) || matches.MatchString(addressKeys.ReplaceAllString(address, "")))
}

// isPartOf reports whether an address or an attribute is whole, or lies within it.
func isPartOf(name, whole string) bool {
	rest, ok := strings.CutPrefix(name, whole)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
