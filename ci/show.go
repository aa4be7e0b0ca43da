package main

import (
	"context"

	"dagger/sebumi/internal/dagger"
)

// Show apps, Terraform roots, environments and pins.
// +cache="never"
func (m *Sebumi) List(
	ctx context.Context,
	// List only the pins, without rendering every app.
	// +optional
	pins bool,
) (string, error) {
	o, err := m.pass(ctx, job{command: line{"list"}.toggle("pins", pins)})
	if err != nil {
		return "", err
	}
	return o.Summary, nil
}

// Render manifests, a file for each object, with patches on custom resources merged by their schemas.
// +cache="never"
func (m *Sebumi) Render(
	ctx context.Context,
	// Take only these kustomizations, apps, or directories that hold apps.
	// +optional
	paths []string,
	// Give what stock kustomize builds, as Flux and Argo CD do.
	// +optional
	stock bool,
) (*dagger.Directory, error) {
	o, err := m.in(m.Runner.WithMountedDirectory(outDir, dag.Directory())).
		pass(ctx, job{command: line{"render"}.toggle("stock", stock).text("out", outDir), operands: paths})
	if err != nil {
		return nil, err
	}
	return o.container.Directory(outDir), nil
}
