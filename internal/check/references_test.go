package check

import (
	"strings"
	"testing"

	"github.com/sebumi/sebumi/internal/config"
	"github.com/sebumi/sebumi/internal/model"
)

const (
	service = "web/service.yaml"
	extra   = "edge/extra.yaml"
)

func TestDanglingReferences(t *testing.T) {
	const dangling = "error dangling-reference Deployment/web: "
	const account = "      serviceAccountName: runner\n"
	mounts := func(claim string) string {
		return account + "      volumes: [{name: a, persistentVolumeClaim: {claimName: " + claim + "}}]\n"
	}
	expect(t, []scenario{
		edited("key goes in another app", want(dangling+"no key level"), shared, "level:", "verbosity:"),
		edited("unused key goes", nil, shared, "spare:", "other:"),
		edited("target goes", want(dangling+"ServiceAccount/runner"), shared, "runner", "worker"),
		edited("both ends renamed", nil, shared, "runner", "worker", web, "runner", "worker"),
		edited("misspelt", want(dangling+"did you mean settings?"), web, "settings", "setings"),
		edited("the old target is left unused", want(dangling+"ConfigMap/settings is declared"), web, "settings", "options"),
		edited("optional", nil, web, "name: settings", "name: other, optional: true"),
		edited("from one outside Secret to another", nil, web, "outside", "elsewhere"),
		edited("a slip in an outside name", want("warning dangling-reference: did you mean outside"), web, "outside", "outsdie"),
		edited("new and unknown", want("warning dangling-reference: PersistentVolumeClaim/data"), web, account, mounts("data")),
		edited("new, beside a new unused claim", want(dangling+"nothing uses it"),
			web, account, mounts("data"), shared, "", object("v1", "PersistentVolumeClaim", "disk",
				"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")),
		edited("new, to what others get from outside", nil, extra, "",
			object("v1", "ServiceAccount", "a", "imagePullSecrets: [{name: outside}]")),
		edited("built in", nil, web, account, account+"      priorityClassName: system-node-critical\n"),
		edited("selector", want("error dangling-reference Service/web: app=shop"), service, "app: web", "app: shop"),
		edited("named target port", want("error dangling-reference Service/web: no port http"), service, "80", "80, targetPort: http"),
		edited("numbered target port", nil, service, "80", "80, targetPort: 8080"),
		edited("probe", want(dangling+"no port http"), web, "          env:",
			"          livenessProbe: {httpGet: {port: http}}\n          env:"),
	})
}

// TestKindsOfReference gives each object a target, and then has another app's change break the reference.
func TestKindsOfReference(t *testing.T) {
	const gatewayAPI, istio = "gateway.networking.k8s.io/v1", "networking.istio.io/v1"
	named := object("v1", "Service", "api, labels: {team: a}", "spec: {ports: [{name: http, port: 443}]}")
	gateway := object(gatewayAPI, "Gateway", "edge, namespace: net",
		"spec: {listeners: [{name: https, allowedRoutes: {namespaces: {from: All}}}]}")
	grant := object(gatewayAPI, "ReferenceGrant", "g", "spec: {from: [{kind: HTTPRoute, namespace: net}], to: [{kind: Service}]}")
	var scenarios []scenario
	for _, c := range []struct{ apiVersion, kind, rest, target, old, new, says string }{
		{"networking.k8s.io/v1", "Ingress", "spec: {defaultBackend: {service: {name: api, port: {number: 443}}}}", named, "443",
			"80", "443"},
		{"route.openshift.io/v1", "Route", "spec: {to: {name: api}, port: {targetPort: http}}", named, "http", "web", "no port http"},
		{"apiregistration.k8s.io/v1", "APIService", "spec: {service: {name: api, namespace: default}}", named, "443", "80", "443"},
		{gatewayAPI, "HTTPRoute", "spec: {rules: [{backendRefs: [{name: api, port: 443}]}]}", named, ": api", ": other",
			"Service/api"},
		{gatewayAPI, "HTTPRoute", "spec: {parentRefs: [{name: edge, namespace: net, sectionName: https}]}", gateway, "https",
			"tls", "listener"},
		{gatewayAPI, "HTTPRoute", "spec: {parentRefs: [{name: edge, namespace: net}]}", gateway, "All", "Same", "namespace default"},
		{gatewayAPI, "GRPCRoute", "spec: {parentRefs: [{name: edge, namespace: net}]}", gateway, "net}", "web}", "Gateway/edge"},
		{"monitoring.coreos.com/v1", "ServiceMonitor", "spec: {selector: {matchLabels: {team: a}}}", named, "team: a", "team: b",
			"team=a"},
		{"traefik.io/v1alpha1", "IngressRoute", "spec: {routes: [{services: [{name: api, port: http}]}]}", named, "http", "web",
			"http"},
		{"projectcontour.io/v1", "HTTPProxy", "spec: {routes: [{services: [{name: api, port: 443}]}]}", named, "443", "80", "443"},
		{"argoproj.io/v1alpha1", "CronWorkflow", "spec: {workflowSpec: {workflowTemplateRef: {name: backup, clusterScope: true}}}",
			object("argoproj.io/v1alpha1", "ClusterWorkflowTemplate", "backup", ""), "backup", "other", "ClusterWorkflowTemplate/backup"},
		{"argoproj.io/v1alpha1", "Rollout", "spec: {strategy: {canary: {stableService: api}}}", named, ": api", ": other",
			"Service/api"},
		{istio, "VirtualService", "spec: {http: [{route: [{destination: {host: api.default.svc.cluster.local, subset: v1}}]}]}",
			named + object(istio, "DestinationRule", "any", "spec: {host: api, subsets: [{name: blue}, {name: v1}]}"), "name: v1",
			"name: v2", "subset"},
		{"cert-manager.io/v1", "Certificate", "spec: {issuerRef: {kind: ClusterIssuer, name: acme}}",
			object("cert-manager.io/v1", "ClusterIssuer", "acme", ""), "acme", "other", "ClusterIssuer/acme"},
		{"external-secrets.io/v1", "ExternalSecret", "spec: {secretStoreRef: {name: vault}}",
			object("external-secrets.io/v1", "SecretStore", "vault", ""), "SecretStore", "ClusterSecretStore", "SecretStore/vault"},
		{"rbac.authorization.k8s.io/v1", "RoleBinding", "roleRef: {kind: Role, name: reader}",
			object("rbac.authorization.k8s.io/v1", "Role", "reader", ""), "reader", "viewer", "Role/reader"},
		{"policy/v1", "PodDisruptionBudget", "spec: {selector: {matchExpressions: [{key: tier, operator: In, values: [db]}]}}",
			object("v1", "Pod", "db, labels: {tier: db}", "spec: {containers: [{name: a, image: a}]}"), "tier: db", "tier: x",
			"matches no pod"},
		{gatewayAPI, "HTTPRoute", "spec: {rules: [{backendRefs: [{name: api, namespace: default}]}]}", named + grant, "net}",
			"x}", "ReferenceGrant"},
	} {
		name := "a"
		if strings.Contains(c.target, "ReferenceGrant") {
			name += ", namespace: net"
		}
		base := files{extra: object(c.apiVersion, c.kind, name, c.rest), shared: c.target}
		scenarios = append(scenarios,
			scenario{name: c.kind + " is sound", base: files{shared: c.target}, head: base},
			scenario{name: c.kind + " breaks", base: base, head: base.with(shared, c.old, c.new),
				want: want("error dangling-reference " + c.kind + ": " + c.says)},
		)
	}
	expect(t, scenarios)
}

func TestTargetsThatMayRemain(t *testing.T) {
	secret := object("v1", "Secret", "outside", "stringData: {token: x}")
	base := shop.with(extra, "", secret)
	replaced := func(name, by string, want ...string) scenario {
		return scenario{name: name, base: base, head: base.with(extra, "*", by), want: want}
	}
	hidden := replaced("by a gap", "", "warning dangling-reference: unless edge")
	hidden.adjustApp = func(app *model.App) {
		if app.Name == "edge" {
			app.Gaps = []model.Gap{{Hides: model.AnyObject}}
		}
	}
	budget := files{web: shop[web],
		extra: object("policy/v1", "PodDisruptionBudget", "web", "spec: {selector: {matchLabels: {app: web}}}")}
	expect(t, []scenario{
		replaced("by nothing", "", "error dangling-reference: Secret/outside"),
		replaced("by a known controller", object("onepassword.com/v1", "OnePasswordItem", "outside", "spec: {}")),
		replaced("by an unknown one", object("example.org/v1", "Vault", "v", "spec: {secret: outside}"), "warning: unless Vault/v"),
		hidden,
		{name: "workload retired", base: budget, head: budget.with(web, "*", ""), want: want("warning: remove this reference")},
	})
}

func TestReferencesOfTheSettings(t *testing.T) {
	base := shop.with(widget, "size: 1", "size: 1, template: {from: [{name: settings, entry: spare}]}")
	expect(t, []scenario{{
		base: base, head: base.with(shared, "spare", "other"), want: want("error dangling-reference Widget/main: no key spare"),
		adjustInput: func(in *Input) {
			in.Config.Check.References = []config.Reference{
				{From: "Widget.example.com", Field: "spec.template.from[].name", To: "ConfigMap", Key: "entry"},
			}
		},
	}})
}

func TestAllFindsAKeyThatAnotherAppAlreadyLacks(t *testing.T) {
	broken := shop.with(shared, "level:", "verbosity:")
	expect(t, []scenario{{name: "all", base: broken, head: broken.with(web, "replicas: 2", "replicas: 3"),
		want: want("existing dangling-reference Deployment/web: no key level"), adjustInput: func(in *Input) { in.Change.All = true }}})
}

func TestSignsOfAMistake(t *testing.T) {
	const dangling, unsure = "error dangling-reference: ", "warning dangling-reference"
	class := func(name string) string { return object("storage.k8s.io/v1", "StorageClass", name, "provisioner: a") }
	claim := func(class string) string {
		return object("v1", "PersistentVolumeClaim", "c",
			"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: "+class+"}")
	}
	secret := func(name string) string { return object("v1", "Secret", name, "") }
	pulling := func(name string) string {
		return object("v1", "ServiceAccount", "a", "imagePullSecrets: [{name: "+name+"}]")
	}
	pod := object("v1", "Pod", "mail, labels: {app: mail}", "spec: {containers: [{name: a, image: a}]}")
	selecting := func(name, label string) string {
		return object("v1", "Service", name, "spec: {selector: {app: "+label+"}, ports: [{port: 80}]}")
	}
	ingress := object("networking.k8s.io/v1", "Ingress", "i", "spec: {defaultBackend: {service: {name: other, port: {number: 80}}}}")
	operator := object("example.org/v1", "Mailbox", "m", "spec: {}")
	fetching := object("external-secrets.io/v1", "ExternalSecret", "e", "spec: {secretStoreRef: {name: example}}")
	adding := func(name, before, text string, want ...string) scenario {
		base := shop.with(shared, "", before)
		return scenario{name: name, base: base, head: base.with(extra, "", text), want: want}
	}
	expect(t, []scenario{
		adding("a class like the others", class("ceph-block"), claim("rook-ceph-block"), dangling+"other objects of this kind"),
		adding("a cloud's class", class("ceph-block"), claim("gp3"), unsure),
		adding("a store", object("external-secrets.io/v1", "SecretStore", "vault", ""), fetching, dangling+"other objects of this kind"),
		adding("the first store", "", fetching, unsure),
		adding("a Secret that comes with it", "", secret("mail-login")+pulling("mail-registry"), dangling+"nothing uses it"),
		adding("an unrelated Secret", "", secret("mail-secret")+pulling("registry-secret"), unsure),
		adding("one in another namespace", "", secret("mail, namespace: post")+pulling("mail"), dangling+"in the namespace post"),
		adding("pods that come with a Service", "", pod+selecting("mail", "post"), dangling+"Pod/mail is beside it"),
		adding("pods of an operator", "", pod+selecting("mail", "post")+operator, unsure),
		adding("a Service that comes with an Ingress", "", pod+selecting("mail", "mail")+ingress, dangling+"Service/mail is declared"),
		adding("a key in a custom resource", "", object("example.org/v1", "Mailbox", "m, namespace: default",
			"spec: {from: [{valueFrom: {configMapKeyRef: {name: settings, key: colour}}}]}"), dangling+"no key colour"),
	})
}
