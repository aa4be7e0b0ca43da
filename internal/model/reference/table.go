package reference

// Row says that a field of one kind names an object of another.
type Row struct {
	// From lists kinds between spaces, each as "Kind" or "Kind.group". "Pod" stands for the pod templates of every kind too.
	From string
	// Field is the path to the name. A step goes through any list that it meets, and may offer several keys, as in "a|b".
	// Where the last step is "name", the fields `kind`, `namespace` and `optional` beside it count too.
	Field string
	// To lists the kinds that may be named. The first is the default, and a reference to any other is passed over.
	To string
	// Key, Port and Listener are paths to parts that the target must have. They start at the mapping that holds the name.
	Key, Port, Listener string
	// Selects is set when Field is a label selector, and not a name.
	Selects bool
	// AnyNamespace is set when the target may be in any namespace, or has none.
	AnyNamespace bool
	// Passive is set when the reference only grants or observes, so that it does no harm once its target is retired.
	Passive bool
	// Internal is set when the target is hardly ever made outside the repository.
	Internal bool
	// Address is set when the name is read from a text, which may mean a host outside the cluster.
	Address bool
	// Refine completes a reference that the fields above cannot describe. It may turn it into several, or none.
	Refine func(ref Reference, holder any) []Reference
}

const (
	containers    = "spec.containers|initContainers"
	workloads     = "Deployment StatefulSet ReplicaSet Rollout DeploymentConfig"
	bindings      = "RoleBinding ClusterRoleBinding"
	webhooks      = "MutatingWebhookConfiguration ValidatingWebhookConfiguration"
	routes        = "HTTPRoute GRPCRoute TCPRoute TLSRoute UDPRoute"
	gateway       = "Gateway.gateway.networking.k8s.io"
	stores        = "SecretStore ClusterSecretStore"
	templateFrom  = "spec.target.template.templateFrom"
	policies      = "BackendTLSPolicy BackendTrafficPolicy ClientTrafficPolicy EnvoyExtensionPolicy SecurityPolicy"
	postgres      = "Backup.postgresql.cnpg.io ScheduledBackup.postgresql.cnpg.io Pooler.postgresql.cnpg.io Database.postgresql.cnpg.io"
	database      = "Cluster.postgresql.cnpg.io"
	traefikRoutes = "IngressRoute IngressRouteTCP IngressRouteUDP"
)

// keyRows stand for the fields that operators copy from a container's `valueFrom`, wherever they are.
var keyRows = map[string]*Row{
	"secretKeyRef":    {Field: "secretKeyRef.name", To: "Secret", Key: "key"},
	"configMapKeyRef": {Field: "configMapKeyRef.name", To: "ConfigMap", Key: "key"},
}

var table = []Row{
	{From: "Pod", Field: "spec.serviceAccountName", To: "ServiceAccount"},
	{From: "Pod", Field: "spec.imagePullSecrets.name", To: "Secret"},
	{From: "Pod", Field: "spec.priorityClassName", To: "PriorityClass"},
	{From: "Pod", Field: "spec.runtimeClassName", To: "RuntimeClass"},
	{From: "Pod", Field: containers + ".env.valueFrom.configMapKeyRef.name", To: "ConfigMap", Key: "key"},
	{From: "Pod", Field: containers + ".env.valueFrom.secretKeyRef.name", To: "Secret", Key: "key"},
	{From: "Pod", Field: containers + ".envFrom.configMapRef.name", To: "ConfigMap"},
	{From: "Pod", Field: containers + ".envFrom.secretRef.name", To: "Secret"},
	{From: "Pod", Field: "spec.volumes.persistentVolumeClaim.claimName", To: "PersistentVolumeClaim"},
	{From: "Pod", Field: "spec.volumes.configMap.name", To: "ConfigMap", Key: "items.key"},
	{From: "Pod", Field: "spec.volumes.secret.secretName", To: "Secret", Key: "items.key"},
	{From: "Pod", Field: "spec.volumes.projected.sources.configMap.name", To: "ConfigMap", Key: "items.key"},
	{From: "Pod", Field: "spec.volumes.projected.sources.secret.name", To: "Secret", Key: "items.key"},
	{From: "Pod", Field: "spec.volumes.cephfs|cinder|csi|flexVolume|iscsi|rbd.secretRef|nodePublishSecretRef.name", To: "Secret"},
	{From: "Pod", Field: "spec.volumes.ephemeral.volumeClaimTemplate.spec.storageClassName", To: "StorageClass"},
	{From: "StatefulSet", Field: "spec.volumeClaimTemplates.spec.storageClassName", To: "StorageClass"},
	{From: "PersistentVolumeClaim", Field: "spec.storageClassName", To: "StorageClass"},
	{From: "PersistentVolumeClaim", Field: "spec.volumeName", To: "PersistentVolume"},
	{From: "ServiceAccount", Field: "imagePullSecrets.name", To: "Secret"},

	{From: "Service", Field: "spec.selector", To: "Pod", Selects: true, Port: "ports.targetPort", Refine: serviceSelector},
	{From: "Ingress", Field: "spec.rules.http.paths.backend.service.name", To: "Service", Port: "port.number|name", Refine: backend},
	{From: "Ingress", Field: "spec.defaultBackend.service.name", To: "Service", Port: "port.number|name", Refine: backend},
	{From: "Ingress", Field: "spec.tls.secretName", To: "Secret"},
	{From: "Ingress", Field: "spec.ingressClassName", To: "IngressClass"},
	{From: "Route.route.openshift.io", Field: "spec.to|alternateBackends.name", To: "Service", Refine: routePort},

	{From: routes, Field: "spec.parentRefs.name", To: "Gateway Service", Listener: "sectionName", Port: "port", Refine: parent},
	{From: routes, Field: "spec.rules.backendRefs.name", To: "Service", Port: "port", Refine: withGrant},
	{From: routes, Field: "spec.rules.filters.requestMirror.backendRef.name", To: "Service", Port: "port", Refine: withGrant},
	{From: gateway, Field: "spec.listeners.tls.certificateRefs.name", To: "Secret", Refine: withGrant},
	{From: gateway, Field: "spec.gatewayClassName", To: "GatewayClass"},
	{From: policies, Field: "spec.targetRef|targetRefs.name", To: "Gateway Service " + routes, Passive: true},

	{From: webhooks, Field: "webhooks.clientConfig.service.name", To: "Service", Refine: httpsPort},
	{From: "APIService", Field: "spec.service.name", To: "Service", Refine: httpsPort},
	{From: "HorizontalPodAutoscaler ScaledObject", Field: "spec.scaleTargetRef.name", To: workloads},
	{From: "VerticalPodAutoscaler", Field: "spec.targetRef.name", To: workloads + " DaemonSet CronJob", Passive: true},
	{From: "ScaledObject ScaledJob", Field: "spec.triggers.authenticationRef.name", To: "TriggerAuthentication"},
	{From: "TriggerAuthentication", Field: "spec.secretTargetRef.name", To: "Secret", Key: "key"},
	{From: "PodDisruptionBudget", Field: "spec.selector", To: "Pod", Selects: true, Passive: true},
	{From: bindings, Field: "roleRef.name", To: "Role ClusterRole"},
	{From: bindings, Field: "subjects.name", To: "ServiceAccount", Passive: true},

	{From: "ServiceMonitor", Field: "spec.selector", To: "Service", Selects: true, Port: "endpoints.port", Passive: true},
	{From: "PodMonitor", Field: "spec.selector", To: "Pod", Selects: true, Port: "podMetricsEndpoints.port", Passive: true},

	{From: "Certificate.cert-manager.io", Field: "spec.issuerRef.name", To: "Issuer ClusterIssuer"},
	{From: "Issuer.cert-manager.io", Field: "spec.ca.secretName", To: "Secret"},
	{From: "ClusterIssuer.cert-manager.io", Field: "spec.ca.secretName", To: "Secret", AnyNamespace: true},
	{From: "Ingress Gateway", Field: annotations + "cert-manager.io/issuer", To: "Issuer", Refine: ownIssuer},
	{From: "Ingress Gateway", Field: annotations + "cert-manager.io/cluster-issuer", To: "ClusterIssuer"},
	{From: webhooks + " APIService", Field: annotations + "cert-manager.io/inject-ca-from", To: "Certificate", Refine: withSlash},

	{From: "ExternalSecret", Field: "spec.secretStoreRef.name", To: stores},
	{From: "ExternalSecret", Field: "spec.data|dataFrom.sourceRef.storeRef.name", To: stores},
	{From: "ExternalSecret", Field: templateFrom + ".configMap.name", To: "ConfigMap", Key: "items.key"},
	{From: "ExternalSecret", Field: templateFrom + ".secret.name", To: "Secret", Key: "items.key"},
	{From: "PushSecret", Field: "spec.secretStoreRefs.name", To: stores},

	{From: "ReplicationSource", Field: "spec.sourcePVC", To: "PersistentVolumeClaim", Passive: true},
	{From: "ReplicationSource ReplicationDestination", Field: "spec.restic|kopia.repository", To: "Secret"},
	{From: "VolumeSnapshot", Field: "spec.source.persistentVolumeClaimName", To: "PersistentVolumeClaim", Passive: true},
	{From: "Prometheus Alertmanager ThanosRuler", Field: "spec.storage.volumeClaimTemplate.spec.storageClassName", To: "StorageClass"},
	{From: database, Field: "spec.storage|walStorage.storageClass", To: "StorageClass"},
	{From: database, Field: "spec.externalClusters.password.name", To: "Secret", Key: "key"},
	{From: database, Field: "spec.backup.barmanObjectStore.s3Credentials.accessKeyId|secretAccessKey.name", To: "Secret", Key: "key"},
	{From: postgres, Field: "spec.cluster.name", To: "Cluster"},

	{From: "Rollout", Field: "spec.workloadRef.name", To: "Deployment"},
	{From: "Rollout", Field: "spec.strategy.canary.canaryService|stableService", To: "Service"},
	{From: "Rollout", Field: "spec.strategy.blueGreen.activeService|previewService", To: "Service"},
	{From: "Rollout", Field: "spec.strategy.canary.trafficRouting.nginx|alb.stableIngress|ingress", To: "Ingress"},
	{From: "Rollout", Field: "spec.strategy.canary.trafficRouting.istio.virtualService|virtualServices.name", To: "VirtualService",
		Refine: asHost},
	{From: "Rollout", Field: "spec.strategy.canary|blueGreen.analysis|prePromotionAnalysis|postPromotionAnalysis" + analysisName,
		To: analysisKinds, Refine: clusterScope},
	{From: "Rollout", Field: "spec.strategy.canary.steps.analysis" + analysisName, To: analysisKinds, Refine: clusterScope},
	{From: "CronWorkflow", Field: "spec.workflowSpec.workflowTemplateRef.name", To: "WorkflowTemplate ClusterWorkflowTemplate",
		Refine: clusterScope},

	{From: "VirtualService", Field: "spec.gateways", To: "Gateway", Refine: withSlash},
	{
		From: "VirtualService", Field: "spec.http|tcp|tls.route.destination.host", To: "Service", Port: "port.number",
		Refine: withSubset,
	},
	{From: "DestinationRule", Field: "spec.host", To: "Service", Passive: true, Refine: asHost},

	{From: "HTTPProxy", Field: "spec.routes|tcpproxy.services.name", To: "Service", Port: "port"},
	{From: "HTTPProxy", Field: "spec.includes.name", To: "HTTPProxy"},

	{From: traefikRoutes, Field: "spec.routes.services.name", To: "Service TraefikService", Port: "port"},
	{From: traefikRoutes, Field: "spec.tls.secretName", To: "Secret"},
	{From: traefikRoutes, Field: "spec.tls.options.name", To: "TLSOption"},
	{From: "IngressRoute", Field: "spec.routes.middlewares.name", To: "Middleware"},
	{From: "Middleware", Field: "spec.chain.middlewares.name", To: "Middleware"},
	{From: "Middleware", Field: "spec.basicAuth|digestAuth.secret", To: "Secret"},
	{From: "TraefikService", Field: "spec.weighted.services.name", To: "Service TraefikService", Port: "port"},
}
