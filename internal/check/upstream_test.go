package check

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/sebumi/sebumi/internal/config"
	"github.com/sebumi/sebumi/internal/fetch"
	"github.com/sebumi/sebumi/internal/testkit/upstreamtest"
	"github.com/sebumi/sebumi/pipelines/report"
)

func startUpstream(t *testing.T) *upstreamtest.Server {
	server, err := upstreamtest.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// online leads every request to the server, whether it has published anything for that host or not.
func online(server *upstreamtest.Server) func(*Input) {
	return func(in *Input) {
		mirrors := server.Mirrors()
		mirrors["https://"] = server.URL + "/"
		in.Fetch = fetch.New(fetch.Options{Mirrors: mirrors})
	}
}

func TestImages(t *testing.T) {
	server := startUpstream(t)
	for image, built := range map[string]v1.ConfigFile{
		"web:1.0.0": {Config: v1.Config{User: "1000:1000"}}, "web:1.1.0": {Config: v1.Config{User: "1000"}},
		"web:arm": {Architecture: "arm64"}, "web:root": {}, "web:named": {Config: v1.Config{User: "nginx"}}, "shy:1.0.0": {},
	} {
		built.OS, built.Architecture = "linux", cmp.Or(built.Architecture, "amd64")
		content, err := mutate.ConfigFile(empty.Image, &built)
		if err == nil {
			_, err = server.Image("example.com/"+image, content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		status := map[bool]int{true: http.StatusUnauthorized}[strings.Contains(r.URL.Path, "/private/")]
		switch {
		case strings.Contains(r.URL.Path, "/shy/") && !strings.HasSuffix(r.URL.Path, "1.0.0"):
			status = http.StatusUnauthorized
		case strings.HasSuffix(r.URL.Path, "/busy"):
			w.Header().Set("Retry-After", "3600")
			status = http.StatusTooManyRequests
		case status == 0:
			return false
		}
		w.WriteHeader(status)
		return true
	})
	from := func(base files, old, image string, want ...string) scenario {
		base = base.with(web, "web:1.0.0", old)
		return scenario{name: old + " to " + image, base: base, head: base.with(web, old, image), want: want,
			adjustInput: online(server)}
	}
	const account = "      serviceAccountName:"
	nonRoot := shop.with(web, account, "      securityContext: {runAsNonRoot: true}\n"+account)
	exempt := from(shop, "web:1.0.0", "web:unbuilt")
	exempt.adjustInput = func(in *Input) {
		online(server)(in)
		in.Config.Check.SkipImages = []string{"example.com/w*"}
	}
	unjudged := map[report.Reason]scenario{
		report.ReasonNoCredentials: from(shop, "private:1.0.0", "private:1.1.0"),
		report.ReasonUnavailable:   from(shop, "web:1.0.0", "web:busy"),
		report.ReasonOffline:       edited("offline", nil, web, "1.0.0", "9.9.9"),
	}
	for why, s := range unjudged {
		if got := s.run(t, newPool(t)).Report; len(got.Findings) > 0 || len(got.Skipped) != 1 || got.Skipped[0].Reason != why {
			t.Errorf("%s: got %+v", why, got)
		}
	}
	expect(t, []scenario{
		from(shop, "web:1.0.0", "web:1.1.0"),
		from(shop, "web:1.0.0", "web:1.1.O", "error image-missing: the nearest tag is 1.1.0"),
		from(shop, "web:1.0.0", "web:1.1.0@sha256:"+strings.Repeat("0", 64), "error image-missing: no image"),
		from(shop, "web:1.0.0", "wbe:1.0.0", "error image-missing: no image"),
		from(shop, "web:1.0.0", "Web:1.0.0", "error image-missing: not the name of an image"),
		from(shop, "shy:1.0.0", "shy:1.1.0", "error image-missing: no image"),
		from(shop, "web:1.0.0", "private:1.0.0"),
		from(shop, "web:1.0.0", "web:arm", "error image-platform-lost: linux/amd64"),
		from(shop.with(web, account, "      nodeSelector: {kubernetes.io/arch: arm64}\n"+account), "web:1.0.0", "web:arm"),
		from(shop, "web:1.0.0", "web:root"),
		from(nonRoot, "web:1.0.0", "web:1.1.0"),
		from(nonRoot, "web:1.0.0", "web:root", "error image-runs-as-root: runs as root"),
		from(nonRoot, "web:1.0.0", "web:named", "error image-runs-as-root: not a number"),
		from(nonRoot.with(web, "runAsNonRoot", "runAsUser: 5, runAsNonRoot"), "web:1.0.0", "web:root"),
		exempt,
	})
}

const gadgetSchema = `{"type": "object", "properties": {"spec": {
  "type": "object", "additionalProperties": false, "required": ["size"], "properties": {
    "size": {"type": "integer"},
    "port": {"oneOf": [{"type": "string"}, {"type": "integer"}]},
    "options": {"type": "object"},
    "parts": {"type": ["array", "null"], "items": {"type": "object", "properties": {"colour": {"type": "string"}}}}
}}}}`

func TestPublishedSchemas(t *testing.T) {
	server := startUpstream(t)
	server.File("https://raw.githubusercontent.com/datreeio/CRDs-catalog/main/example.org/gadget_v1.json", []byte(gadgetSchema))
	gadget := func(rest string, want ...string) scenario {
		head := files{shared: object("example.org/v1", "Gadget", "g", rest)}
		return scenario{name: rest, head: head, want: want, adjustInput: online(server)}
	}
	own := gadget("spec: {}", "error invalid-object: spec.size")
	own.head = files{shared: own.head[shared], "cache/gadget-v1.json": gadgetSchema}.with("cache/kustomization.yaml", "",
		"resources: []")
	own.adjustInput = func(in *Input) {
		in.Config.Check.Schemas = []config.SchemaLocation{"cache/{{.ResourceKind}}-{{.ResourceAPIVersion}}.json"}
	}
	multiplying := gadget("spec: {}", "error invalid-object: past the limit")
	level := `{"type": "object", "properties": {"a": {"type": "array", "default": [{}, {}, {}, {}], "items": `
	multiplying.head["cache/gadget-v1.json"] = `{"properties": {"spec": ` + strings.Repeat(level, 20) + "{}" + strings.Repeat("}}}", 20) + "}}"
	multiplying.name, multiplying.head["cache/kustomization.yaml"], multiplying.adjustInput = "defaults", "resources: []", own.adjustInput
	large := gadget("spec: {}")
	large.head["cache/gadget-v1.json"], large.head["cache/kustomization.yaml"] = gadgetSchema+strings.Repeat(" ", 4<<20), "resources: []"
	large.adjustInput = func(in *Input) {
		own.adjustInput(in)
		in.Config.Check.SkipCatalog = true
	}
	if skips := large.run(t, newPool(t)).Report.Skipped; !strings.Contains(fmt.Sprint(skips), "limit of 4 MiB") {
		t.Errorf("with a large schema: skipped %v", skips)
	}
	off := gadget("spec: {}")
	off.adjustInput = func(in *Input) {
		online(server)(in)
		in.Config.Check.SkipCatalog = true
	}
	if skips := off.run(t, newPool(t)).Report.Skipped; len(server.Requests()) > 0 ||
		!strings.Contains(fmt.Sprint(skips), "no-schema") {
		t.Errorf("with the catalog off: asked for %q, and skipped %v", server.Requests(), skips)
	}
	expect(t, []scenario{
		gadget("spec: {size: 1, port: http, options: {any: thing}, parts: [{colour: red}]}"),
		gadget("spec: {size: big}", "error invalid-object: spec.size"),
		gadget("spec: {size: 1, parts: [{color: red}]}", "error unknown-field: did you mean colour?"),
		gadget("spec: {size: 1, novelty: true}", "warning unknown-field: spec.novelty"),
		gadget("spec: {size: 1}, port: 80", "error unknown-field: indent it"),
		gadget("spec: {size: 1, colour: red}", "error unknown-field: it has spec.parts.colour"),
		gadget("spec: {size: 1, parts: [{port: 80}]}", "error unknown-field: port beside parts"),
		own, multiplying,
	})
}

func TestTypesWithNoSchema(t *testing.T) {
	base := shop.with(extra, "",
		object("cert-manager.io/v1", "Issuer", "old", "")+object("ecs.aws.example.org/v1", "Cluster", "old", ""))
	adding := func(apiVersion, kind, name string, want ...string) scenario {
		head := base.with(extra, "", object(apiVersion, kind, name, ""))
		return scenario{name: apiVersion + " " + kind + " " + name, base: base, head: head, want: want}
	}
	expect(t, []scenario{
		adding("cert-manager.io/v1", "Issuer", "Big", "error invalid-object: metadata.name"),
		adding("cert-manager.io/v1", "Issuer", "new, lables: {}", "error unknown-field: metadata.lables"),
		adding("user.openshift.io/v1", "Group", "Big"),
		adding("certmanager.io/v1", "Issuer", "new", "error invalid-object: has cert-manager.io/v1 Issuer"),
		adding("cert-manager.io/v1beta", "Issuer", "new", "error invalid-object: has cert-manager.io/v1 Issuer"),
		adding("cert-manager.io/v2", "Issuer", "new"),
		adding("cert-manager.io/v1", "issuer", "new", "error invalid-object: has cert-manager.io/v1 Issuer"),
		adding("exampel.com/v1", "Widget", "new", "error invalid-object: has example.com/v1 Widget"),
		adding("example.com/v1", "Widgets", "new", "error invalid-object: has example.com/v1 Widget"),
		adding("eks.aws.example.org/v1", "Cluster", "new"),
		adding("ecs.aws.m.example.org/v1", "Cluster", "new"),
	})
}
