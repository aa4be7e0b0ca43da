package check

import (
	"testing"

	"github.com/sebumi/sebumi/internal/model"
)

func TestMissingNamespaces(t *testing.T) {
	namespace := func(name string) string { return object("v1", "Namespace", name, "") }
	in := func(name string) string { return object("v1", "ConfigMap", "c, namespace: "+name, "") }
	declaring := shop.with(shared, "", namespace("shop")+namespace("logging")+namespace("mail"))
	adding := func(name string, base files, text string, want ...string) scenario {
		return scenario{name: name, base: base, head: base.with(extra, "", text), want: want, adjustApp: func(app *model.App) {
			app.Declaration = model.NewObject("example.com/v1", "App", "", app.Name, nil)
		}}
	}
	created := adding("made by the deployer", declaring, in("billing"))
	declare := created.adjustApp
	created.adjustApp = func(app *model.App) {
		if declare(app); app.Name == "edge" {
			app.Namespace, app.Policy.CreateNamespace = "billing", true
		}
	}
	calling := func(address string) string { return object("v1", "ConfigMap", "c", "data: {url: '"+address+"'}") }
	expect(t, []scenario{
		adding("misspelt", declaring, in("loging"), "error dangling-reference ConfigMap/c: did you mean logging?"),
		adding("declared", declaring, in("logging")),
		adding("declared with it", declaring, in("billing")+namespace("billing")),
		adding("given", declaring, in("kube-system")),
		adding("used before", declaring.with(shared, "", object("v1", "Secret", "s, namespace: billing", "")), in("billing")),
		adding("made by Terraform", declaring.with("web/kustomization.yaml", "", "resources: [web.yaml]",
			"web/main.tf", "", `resource "kubernetes_namespace" "billing" {}`), in("billing")),
		adding("in a repository that declares none", shop, in("billing")),
		adding("in an address", declaring, calling("http://web.store.svc"), "error dangling-reference: is in the namespace default"),
		adding("in an address of something else", declaring, calling("http://queue.store.svc")),
		created,
	})
}
