package check

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sebumi/sebumi/internal/model"
)

// TestRulesOfTheAPIServer adds each object to the shop. Those with nothing to say are near misses.
func TestRulesOfTheAPIServer(t *testing.T) {
	pod := func(spec, container string) string {
		return object("v1", "Pod", "p", "spec: {"+spec+" containers: [{name: a, image: a, "+container+"}]}")
	}
	service := func(spec string) string { return object("v1", "Service", "s", "spec: {"+spec+"}") }
	ingress := func(host, path string) string {
		const backend = "backend: {service: {name: web, port: {number: 80}}}"
		return object("networking.k8s.io/v1", "Ingress", "i", "spec: {rules: [{host: '"+host+"', http: {paths: [{"+path+backend+"}]}}]}")
	}
	binding := func(kind, role, subject string) string {
		return object("rbac.authorization.k8s.io/v1", kind, "b", "roleRef: {name: view, kind: "+role+"}, subjects: [{"+subject+"}]")
	}
	const persistent = "spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], "
	const volume, get = "volumes: [{name: a, emptyDir: {}}],", "{httpGet: {port: 80}}"
	var scenarios []scenario
	for _, c := range [][2]string{
		{pod("", "imagePullPolicy: always"), "imagePullPolicy: Unsupported"},
		{pod("tolerations: [{key: a, operator: Exist}],", ""), "operator: Unsupported"},
		{pod("volumes: [{name: a}, {name: a}],", ""), "Duplicate"},
		{pod("volumes: [{name: a_b}],", ""), "RFC 1123"},
		{pod("volumes: [{name: a, emptyDir: {}, hostPath: {path: /a}}],", ""), "more than one type"},
		{pod(volume, "volumeMounts: [{name: a, mountPath: /a}, {name: a, mountPath: /a}]"), "mountPath: Duplicate"},
		{pod(volume, "volumeMounts: [{name: a, mountPath: /a, subPath: /b}]"), "relative"},
		{pod(volume, "volumeMounts: [{name: a, mountPath: /a}, {name: a, mountPath: /b, subPath: b}]"), ""},
		{pod("", "ports: [{name: a, containerPort: 1}, {name: a, containerPort: 2}]"), "Duplicate"},
		{pod("", "livenessProbe: {periodSeconds: 1}"), "exactly one"},
		{pod("", "livenessProbe: {httpGet: {port: 80}, successThreshold: 2}"), "must be 1"},
		{pod("", "readinessProbe: {httpGet: {port: 80}, successThreshold: 2}"), ""},
		{pod("initContainers: [{name: b, image: b, startupProbe: "+get+"}],", ""), "init container"},
		{pod("initContainers: [{name: b, image: b, restartPolicy: Always, startupProbe: "+get+"}],", ""), ""},
		{pod("volumes: [{name: a, configMap: {name: settings, defaultMode: 777}}],", ""), "leading zero"},
		{pod("volumes: [{name: a, configMap: {name: settings, defaultMode: 0777}}],", ""), ""},
		{pod("volumes: [{name: a, secret: {}}],", ""), "secretName: Required"},
		{pod("volumes: [{name: a, nfs: {path: /a}}],", ""), "server: Required"},
		{pod(volume, "volumeMounts: [{name: a, mountPath: /a, subPath: ../b}]"), "relative"},
		{pod("", "envFrom: [{prefix: a}]"), "or else secretRef"},
		{pod("", "envFrom: [{secretRef: {}}]"), "name: Required"},
		{pod("", "env: [{name: A, valueFrom: {secretKeyRef: {key: a}}}]"), "name: Required"},
		{pod("", "env: [{name: A, valueFrom: {}}]"), "fieldRef: Required"},
		{pod("", "lifecycle: {preStop: {}}"), "exec: Required"},
		{pod("", "resources: {limits: {mem: 1Gi}}"), "Unsupported"},
		{pod("", "resources: {requests: {example.com/gpu: 1}}"), "a device"},
		{pod("", "resources: {limits: {example.com/gpu: 1}}"), ""},
		{pod("", "securityContext: {privileged: true, allowPrivilegeEscalation: false}"), "privileged"},
		{pod("tolerations: [{key: a, operator: Exists, value: b}],", ""), "must be empty"},
		{pod("tolerations: [{effect: NoSchedule}],", ""), "no key"},
		{pod("tolerations: [{operator: Exists}],", ""), ""},
		{pod("nodeSelector: {a: 'b c'},", ""), "valid label"},
		{pod("topologySpreadConstraints: [{topologyKey: a, whenUnsatisfiable: DoNotSchedule}],", ""), "maxSkew"},
		{pod("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 101}]}},", ""), "from 1 to 100"},
		{pod("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
			"{nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In}]}]}}},", ""), "must be given"},
		{object("networking.k8s.io/v1", "Ingress", "i", "spec: {defaultBackend: {}}"), "or else resource"},
		{object("v1", "Secret", "s", "type: kubernetes.io/tls, stringData: {tls.crt: a}"), "tls.key"},
		{object("v1", "PersistentVolume", "v", persistent+"local: {path: /a}}"), "nodeAffinity"},
		{object("v1", "PersistentVolume", "v", persistent+"}"), "one type"},
		{object("v1", "PersistentVolume", "v", persistent+"hostPath: {path: /a}}"), ""},
		{binding("ClusterRoleBinding", "clusterrole", "kind: User, name: a"), "roleRef.kind"},
		{binding("RoleBinding", "ClusterRole", "kind: user, name: a"), "kind: Unsupported"},
		{binding("RoleBinding", "ClusterRole", "kind: ServiceAccount, name: default, apiGroup: rbac.authorization.k8s.io"), "apiGroup"},
		{binding("RoleBinding", "ClusterRole", "kind: ServiceAccount, name: default"), ""},
		{object("example.com/v1", "Namespace", "n", ""), "fields of v1 Namespace"},
		{service("ports: [{name: a, port: 1}, {name: b, port: 1}]"), "Duplicate"},
		{service("ports: [{name: a, port: 1}, {name: b, port: 1, protocol: UDP}]"), ""},
		{service("ports: [{port: 1, targetPort: '80'}]"), "without quotes"},
		{service("ports: [{port: 1, nodePort: 30001}]"), "nodePort"},
		{service("ports: [{port: 1, nodePort: 37000}], type: NodePort"), "to 32767"},
		{service("ports: [{port: 1}], externalTrafficPolicy: Local"), "from outside"},
		{service("ports: [{port: 1, nodePort: 30001}], externalTrafficPolicy: Local, type: NodePort"), ""},
		{ingress("https://example.com", "path: /, pathType: Prefix, "), "no scheme"},
		{ingress("example.com", "path: /, "), "pathType: Required"},
		{ingress("example.com", "path: api, pathType: Prefix, "), "slash"},
		{ingress("*.example.com", "path: /, pathType: Prefix, "), ""},
		{object("networking.k8s.io/v1", "NetworkPolicy", "p",
			"spec: {podSelector: {}, egress: [{to: [{ipBlock: {cidr: 10.0.0.1}}]}]}"), "/32"},
		{object("v1", "PersistentVolumeClaim", "c", "spec: {resources: {requests: {storage: 1Gi}}}"), "accessModes"},
		{object("v1", "ConfigMap", "c", "data: {a/b: c}"), "valid config key"},
		{object("v1", "ConfigMap", "c", "data: {a: "+strings.Repeat("a", 1<<20+1)+"}"), "Too long"},
		{object("policy/v1", "PodDisruptionBudget", "b", "spec: {minAvailable: 1, maxUnavailable: 1}"), "together"},
		{object("rbac.authorization.k8s.io/v1", "Role", "r", "rules: [{resources: [pods], verbs: [get]}]"), "core group"},
	} {
		s := edited(c[1], nil, shared, "", c[0])
		if c[1] != "" {
			s.want = want("error invalid-object: " + c[1])
		}
		scenarios = append(scenarios, s)
	}
	expect(t, scenarios)
}

func TestMisplacedMetadata(t *testing.T) {
	const own, scrape = "metadata: {name: web}", "annotations: {prometheus.io/scrape: 'true'}"
	expect(t, []scenario{
		edited("on the workload", want("error misplaced-metadata Deployment/web: move it to spec.template.metadata.annotations"),
			web, own, "metadata: {name: web, "+scrape+"}"),
		edited("on both", nil, web, own, "metadata: {name: web, "+scrape+"}", web, "metadata: {labels", "metadata: {"+scrape+", labels"),
		edited("on a Service", nil, service, own, "metadata: {name: web, "+scrape+"}"),
		edited("an annotation as a label", want("error misplaced-metadata: helm.sh/resource-policy has no effect"),
			service, own, "metadata: {name: web, labels: {helm.sh/resource-policy: keep}}"),
		edited("a label as an annotation", want("error misplaced-metadata: metadata.labels"),
			shared, "", object("v1", "Namespace", "a, annotations: {istio-injection: enabled}", "")),
	})
}

func TestRulesThatDependOnTheDeployer(t *testing.T) {
	declared := func(s scenario, treatment model.Treatment) scenario {
		s.adjustApp = func(app *model.App) {
			app.Declaration = model.NewObject("example.com/v1", "App", "", app.Name, nil)
			app.Policy.Annotations = func(*unstructured.Unstructured) model.Treatment { return treatment }
		}
		return s
	}
	twice := []string{web, "env:\n", "env:\n            - {name: A}\n            - {name: A}\n"}
	account := object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "b",
		"roleRef: {name: view, kind: ClusterRole}, subjects: [{kind: ServiceAccount, name: default}]")
	expect(t, []scenario{
		declared(edited("a variable twice", want("error invalid-object: Duplicate"), twice...), model.Treatment{}),
		declared(edited("with a client-side apply", nil, twice...), model.Treatment{ClientSide: true}),
		declared(edited("an account with no namespace", want("error invalid-object: namespace"), shared, "", account), model.Treatment{}),
		edited("in what may be a base", nil, shared, "", account),
	})
}
