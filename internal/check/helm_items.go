package check

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sebumi/sebumi/internal/model"
	"github.com/sebumi/sebumi/internal/prose"
)

// strayItemKeys finds a key that the change adds to an item of a list, that does nothing there, and that the other items
// have one level down or spell otherwise. A chart's defaults and templates seldom tell what such items may hold.
func (rc *releaseChange) strayItemKeys(ctx context.Context, above []string, values map[string]any) (found []finding) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		keys := append(slices.Clone(above), name)
		found = append(found, rc.strayItemKeys(ctx, keys, model.As[map[string]any](values[name]))...)
		// usual maps each key that the old items have to "", and each that they have one level down to the key above it.
		usual := map[string]string{}
		for _, item := range model.As[[]any](rc.old.Values, keys...) {
			for key, value := range model.As[map[string]any](item) {
				usual[key] = ""
				for inner := range model.As[map[string]any](value) {
					if holder, known := usual[inner]; !known || holder > key {
						usual[inner] = key
					}
				}
			}
		}
		for i, item := range model.As[[]any](values[name]) {
			for _, key := range slices.Sorted(maps.Keys(model.As[map[string]any](item))) {
				remove := func(values map[string]any) {
					delete(model.As[map[string]any](model.As[[]any](values, keys...)[i]), key)
				}
				if meant := meantInItem(key, usual); meant != "" && model.At(item, key) != nil && !rc.differs(ctx, rc.now, remove, true) {
					at := model.Item(strings.Join(keys, "."), i, item)
					message := "the chart never reads the value " + at + "." + key + "; did you mean " + meant + ", as in the other items?"
					found = append(found, rc.fault([]string{at, key}, rc.locate(keys), message).withFix("rename it or move it"))
				}
			}
		}
	}
	return found
}

func meantInItem(key string, usual map[string]string) string {
	switch holder, known := usual[key]; {
	case holder != "":
		return holder + "." + key
	case known:
		return ""
	}
	return prose.Meant(key, slices.DeleteFunc(slices.Collect(maps.Keys(usual)), func(other string) bool { return usual[other] != "" }))
}
