package terraform

import (
	"os"
	"path"
	"slices"
	"strings"
)

func (r *Root) hasLocalState() bool {
	return r.modules[0].backend == "" || r.modules[0].backend == "local"
}

// statePaths lists the places, other than the usual ones, where the root keeps local state.
func (r *Root) statePaths() []string {
	if !r.hasLocalState() {
		return nil
	}
	names := []string{text(r.modules[0].backendSettings, "path"), text(r.modules[0].backendSettings, "workspace_dir")}
	for _, flag := range slices.Concat(r.flags("init", os.Environ()), r.flags("plan", os.Environ())) {
		name, value := splitFlag(flag)
		if state, ok := strings.CutPrefix(value, "path="); ok && name == "backend-config" || name == "state" {
			names = append(names, state)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || path.IsAbs(name) })
	for i, name := range names {
		names[i] = r.join(name)
	}
	return names
}

func isState(name string) bool { return strings.Contains(path.Base(name), ".tfstate") }
