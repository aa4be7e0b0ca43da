# Every rule that a finding can name. `sebumi explain`, docs/rules.md and the choices of `check.ignore` come from here.
# Run `make generate` after a change.

- title: Checks
  about: "`check` and `review` run these with no cluster. `check.ignore` in `sebumi.yaml` can silence them."
  silenceable: true
  rules:
    - name: api-deprecated
      severity: Warning
      finds: An API that the target Kubernetes version serves, but has deprecated.
      example: A FlowSchema in `flowcontrol.apiserver.k8s.io/v1beta3`, with `--kubernetes 1.31`.
      fix: Move the object to the newer `apiVersion` before you upgrade the cluster.
      details:
        - >-
          The target version is `--kubernetes`, or `kubernetes` in sebumi.yaml. With neither, an API is deprecated if 1.37 says
          so.
    - name: api-removed
      severity: Error
      finds: An API that the target Kubernetes version does not serve.
      example: A PodDisruptionBudget in `policy/v1beta1`, which Kubernetes 1.25 removed.
      fix: Use the `apiVersion` that replaced it. If your cluster is older, set `kubernetes` in sebumi.yaml.
      details:
        - >-
          The target version is `--kubernetes`, or `kubernetes` in sebumi.yaml. With neither, an API counts as removed only if
          1.33 lacks it.
    - name: crd-breaks-object
      severity: Error
      finds: A CRD change that breaks an object in any app of the cluster, affected or not.
      example: A new release of an operator makes `spec.size` required, and a Widget in another app does not set it.
      fix: Adapt the object in the same change, or keep the old CRD.
    - name: crd-version-dropped
      severity: Error for the base's storage version, else a warning
      finds: A version that is gone from a CRD.
      example: The base stores Widgets as `v1alpha1`, and the new CRD lists only `v1`. The API server refuses that CRD.
      fix: First ship a release that has both versions and migrate the stored objects. Drop the old version afterwards.
    - name: dangling-reference
      manual: checks.md#references
      severity: Error; a warning for a new one whose target may be outside the repository
      finds: A reference to an object, a key or a port that is not there.
      example: The change renames a ConfigMap's key `url` to `address`, and a Deployment's `configMapKeyRef` still asks for `url`.
      fix: Correct the reference, or put its target back.
      details:
        - >-
          References are resolved across all the apps of a cluster. When the change removes a target, or one of its keys, ports
          or labels, the apps that did not change are checked too.
        - >-
          Pods, in any kind of workload, refer to claims, ConfigMaps and Secrets with their keys, service accounts, pull
          secrets, priority and runtime classes, and a probe's named port. Claims, StatefulSets and service accounts refer to
          storage classes, volumes and pull secrets.
        - >-
          Services and disruption budgets refer to pods and named ports. Ingresses, OpenShift Routes, webhooks and APIServices
          refer to Services and their ports, and an Ingress to its class and TLS Secret. Autoscalers (horizontal, vertical and
          KEDA) refer to workloads, and bindings to roles and service accounts.
        - >-
          In the Gateway API, the rule follows backends, parents with their listeners and `allowedRoutes`, certificates,
          classes, ReferenceGrants and the targets of policies.
        - >-
          It also knows ServiceMonitors and PodMonitors, cert-manager's issuers, External Secrets' stores and `templateFrom`,
          Argo Rollouts, Istio, Traefik, VolSync and CloudNativePG; Flux's `dependsOn`, sources, providers, `valuesFrom` and
          `substituteFrom` and health checks; an Application's project; a `valueFrom` in any custom resource; and the templates
          and input parameters of Argo's workflows.
        - >-
          A new object needs its namespace, if the repository declares at least three others in that cluster, the base has nothing
          in it, and no deployer, Terraform file or script seems to make it.
        - >-
          An address in text, such as `NAME.NAMESPACE.svc` or the value of `DB_HOST`, refers to a Service and its port. A new
          address that matches no Service is reported only if one has a similar name, or if its namespace is missing
          and another has that Service.
        - >-
          A reference to a key or a port that its target lacks is an error.
        - >-
          A reference whose target was in the base is an error. It is a warning if a gap or a new object of an unknown kind may
          now make the target, or if a binding, a budget or a monitor only outlives a workload that was removed.
        - >-
          A new reference is an error if the repository shows the mistake: it has a similar name, a declared target that nothing
          uses, the same name in another namespace, or a new file with the target that no app reads.
          So is a selector that misses the object that it is named after, and a
          new reference to a kind that seldom comes from outside, if the repository holds others of that kind: a source, a
          dependency, a project, a secret store, an issuer, or a class that is named like the others.
        - >-
          Any other new reference is a warning. Nothing is reported if the base already takes that target from outside the
          repository, if it replaces a target from outside, or if there is no base.
        - >-
          Targets that controllers make count too: the Secrets of an ExternalSecret, a SealedSecret, a Certificate, an annotated
          Ingress and several vault operators, a StatefulSet's claims, and a CloudNativePG Cluster's Secrets and Services. An
          ExternalSecret's template replaces its fetched keys, unless its `mergePolicy` is `Merge`.
        - >-
          An unchanged chart that is installed into another namespace is not searched for targets.
    - name: data-loss
      manual: data-loss.md
      severity: Error; a warning if all that uses it goes too
      finds: Data that the change destroys.
      example: A chart's new version renames its PersistentVolumeClaim. Helm deletes the old claim, and the pods start on an empty volume.
      fix: >-
        Keep the old name, or protect the object from deletion in an earlier change. If the data may go, say so with a trailer
        in the commit message, such as `Sebumi-Allow: data-loss PersistentVolumeClaim/cache`.
      details:
        - >-
          A claim is safe if its retained volume is bound again by name, or if its successor names the same storage.
        - >-
          A chart loses a Secret's key if it relies on `lookup` under Argo CD, or stops looking the value up. Certificates do
          not count.
        - >-
          PostgreSQL opens only the files of its own major version. MongoDB also opens those of the major release before, and
          MySQL those of the series before (5.7, 8.0, 8.4, 9). Elasticsearch opens those of an earlier version of its major, and
          of the last minor of the major before.
    - name: dead-image
      severity: Error
      finds: An `images` entry of a kustomization that matches no container.
      example: The base moves to `ghcr.io/acme/web`, and an overlay still pins `acme/web`. The overlay's tag no longer applies.
      fix: Give the entry the name that the container uses, or remove it.
    - name: dead-patch
      severity: Error
      finds: A patch whose `target` matches nothing.
      example: A Deployment is renamed, and the patch that raises its replicas still targets the old name. Kustomize says nothing.
      fix: Correct the `target`, or remove the patch.
      details:
        - >-
          Patches are traced by a second build. Those inside remotes and under `transformers` are not traced.
        - >-
          A patch of a component, a Flux Kustomization or a post-renderer may be meant for many apps, so it is an error only if
          it matched in the base.
    - name: deployer-refuses
      severity: Error
      finds: What Flux or Argo CD would not apply.
      example: A chart starts to ship a ClusterRole, and the Application's AppProject permits no cluster-scoped kind.
      fix: Change the setting of the deployer that the finding names, here the project's `clusterResourceWhitelist`.
      details:
        - >-
          Flux refuses a cycle of `dependsOn`, and an object that SOPS encrypted in a Kustomization with no `spec.decryption`.
          It also refuses an object that needs a namespace and is given none.
        - >-
          Flux goes on with the old chart when a chart in git changes and keeps its version, unless `reconcileStrategy` is
          `Revision`.
        - >-
          Argo CD refuses a source, a destination, a namespace or a kind that the AppProject does not permit. A change to a
          project is checked against all its Applications.
        - >-
          Argo CD ignores an Application that is in another namespace than all those beside it, unless a project has
          `sourceNamespaces`.
        - >-
          Of two different objects with one name in a directory, Argo CD applies only the last.
        - >-
          A project counts only if it is in the repository, and not at all if the repository sets `globalProjects`.
    - name: helm-crds-skipped
      severity: Warning
      finds: CRD changes that a HelmRelease will skip on upgrade.
      example: A chart's new version adds a field to a CRD under `crds/`. By default Flux installs those once, and never upgrades them.
      fix: "Set `spec.upgrade.crds: CreateReplace` on the HelmRelease, or deploy the CRDs as an app of their own."
    - name: helm-values
      severity: Error; a warning for a new value with no likely correction
      finds: A value that the chart never reads, no longer reads, or rejects by its schema.
      example: A chart's new version reads `logging.level`, and your values still set `logLevel`. Helm ignores it without a word.
      fix: Move the value to the key that the chart reads, or remove it.
      details:
        - >-
          A value that the change adds is reported if the chart's defaults, schema and templates do not know it, and the release
          renders the same without it. It is an error if the chart has a similar key beside it, or the same key up to two levels
          above or below. In an item of a list, it is an error if the other items have it one level down, or have a similar key.
        - >-
          A value that stays is an error if it affects the old chart's output and not the new chart's, as when a subchart is
          renamed or loses its alias. So is an image that names its registry, if the new chart puts another one in front.
        - >-
          These are never reported: `global`, the keys of a map that is empty by default or that a template uses as a whole,
          values behind a switch that is off, YAML anchors, values that other values read through `tpl`, and values that a file
          or a parent app gives to other charts too.
        - >-
          What a chart of this repository sets for its subcharts in its own `values.yaml` is checked in the same way.
        - >-
          If `values.schema.json` refers to a URL, that is downloaded. If it cannot be, the app is listed as skipped.
    - name: image-missing
      manual: checks.md#images
      severity: Error
      finds: An image that its registry does not have, or whose name is malformed. A rehearsal on kind finds it too.
      example: "`newTag: 1.5.O`, with the letter O, where the registry has `1.5.0`."
      fix: Name a tag that exists. If CI builds the image after the merge, list it under `check.skipImages`.
      details:
        - >-
          The answer 404 is an error, unless the registry may be hiding a private repository: the base's image is not found
          either, the pod has pull secrets, or the repository is unknown and the run has no base. The finding offers the nearest
          tag.
        - >-
          The answers 401 and 403 are an error only if the registry does serve the base's image, under the same or a similar
          name.
        - >-
          Images with `imagePullPolicy: Never` are not asked about.
    - name: image-platform-lost
      manual: checks.md#images
      severity: Error
      finds: A new image that is not built for a platform which the old one had.
      example: The old tag has `linux/amd64` and `linux/arm64`, and the new one only `linux/amd64`. Pods on ARM nodes cannot start.
      fix: Take a tag that has the platform, or give the pod a `nodeSelector` on `kubernetes.io/arch`.
      details:
        - >-
          A `nodeSelector` on `kubernetes.io/arch` excuses a lost platform.
    - name: image-runs-as-root
      manual: checks.md#images
      severity: Error; a warning in a repository that uses OpenShift
      finds: An image whose user is root, or not a number, under `runAsNonRoot` with no `runAsUser`.
      example: "The new image has `USER app`, and the pod sets `runAsNonRoot: true`. The kubelet cannot check a name, and refuses it."
      fix: Set a numeric `runAsUser` in the security context.
    - name: immutable-field
      severity: Error
      finds: An immutable field that changed, unless the deployer is told to recreate the object. A rehearsal finds it too.
      example: A new release adds a label to a Deployment's `spec.selector`. It installs on an empty cluster, and the upgrade is refused.
      fix: Keep the old value, with a patch if it comes from upstream. Recreate the object only if it holds no data.
      details:
        - >-
          An object that moves between two apps of a cluster is compared with what it was in the other app. If the cluster is
          unknown, the move is a guess, and the finding is a warning.
        - >-
          In `review`, the error becomes a warning if the rehearsal's API server held the old object and accepted the update.
    - name: invalid-object
      severity: Error
      finds: >-
        What the API server would refuse: a wrong type, a missing field, a failed CEL or transition rule. In a rehearsal,
        also a refusal by a policy or a webhook.
      example: '`containerPort: "8080"`, where the API wants a number.'
      fix: Correct the field that the finding names.
      details:
        - >-
          Custom resources are validated with the API server's own code.
        - >-
          Built-in kinds are decoded with Kubernetes' types, which finds wrong types and unknown fields. The server's other
          validators are not published as a library, so `check` knows only the common required fields and the usual mistakes in
          metadata, pods, workloads, Services, Ingresses, volumes, ConfigMaps, Secrets and RBAC. A rehearsal finds the rest.
        - >-
          A `nodePort` must be in the default range, unless the repository sets another or the base uses one outside it.
        - >-
          Under server-side apply, a container may not have a variable twice, and a Deployment cannot change to `Recreate` while
          its `rollingUpdate` is the server's default.
        - >-
          An `apiVersion` or a kind that no cluster can serve is an error even with no schema: a group without a dot, a
          malformed version, or a misspelling such as `networking.io/v1` or `certmanager.io/v1`.
        - >-
          Placeholders, and `${...}` outside Flux, are not validated. A built-in object that has one where no text fits, as in
          `replicas`, is checked only for its fields and their types, and is listed as skipped.
    - name: invalid-text
      severity: Error
      finds: Text inside an object that does not parse.
      example: A ConfigMap's `settings.json` loses a comma. Kubernetes accepts it, and the app fails when it next starts.
      fix: Correct the text at the line that the finding gives.
      details:
        - >-
          A changed key of a ConfigMap or a Secret is parsed as JSON, YAML or TOML if its name ends so, or if its old text was
          in that format. YAML of your own must not repeat a key, unless it is for Helm. Templates, JSON with comments, and text that did not parse before are left alone. Of a Secret, only
          the line number is shown.
        - >-
          The same holds for a text in a custom resource, and for an annotation or a flag that starts as JSON does.
        - >-
          The brackets of a new `expr` must match, also in a dashboard's JSON, and so must those of Traefik's `match`. A
          relabeling's `regex`, an alert's annotations, a script after `sh -c` and a key that ends in `.sh` must parse.
        - >-
          A new string must not misspell `http://`, `https://` or `.svc.cluster.local`, put a version in a role's API group, or hold a `{{
          .Values.name }}` that a Helm value left behind.
        - >-
          An ExternalSecret's template must be a Go template that reads only the keys that `spec.data` fetches, unless there is
          a `dataFrom`.
        - >-
          The schedule of a CronJob, a CronWorkflow, a Velero Schedule or a VolSync source must have five cron fields, or be a
          word such as `@daily`.
    - name: leaked-directive
      severity: Error
      finds: A `$patch` left in the output.
      example: "A patch has `$patch: delete` in a list of a custom resource. Kustomize replaces the list, directive and all."
      fix: Run `sebumi schema --write`, so that kustomize merges the list, or use a JSON patch.
    - name: misplaced-metadata
      severity: Error; a warning for a pod's annotation on a new workload
      finds: A well-known label or annotation that the change puts where its controller does not look.
      example: "`prometheus.io/scrape` is added to a Deployment's own annotations, so its pods are never scraped."
      fix: Move it to the place that the finding names.
    - name: owned-twice
      severity: Error; a warning for a Namespace or a CRD
      finds: One object in several apps of one cluster.
      example: Two Flux Kustomizations include the same ConfigMap. They overwrite each other, and either can prune it.
      fix: Keep the object in one app. Turn off pruning for it before you take it out of the other.
      details:
        - >-
          The rule needs to know the cluster, from Flux, an Argo CD destination or an environment. Two plain kustomizations with
          the same workload are assumed to run on different clusters, such as two regions.
        - >-
          It is a warning if the two apps shared objects in the base already, and their copies of this one are equal.
    - name: patch-index-moved
      severity: Error
      finds: An unchanged JSON patch whose index now lands on another element.
      example: The base gains a sidecar as its first container, and a patch on `/spec/template/spec/containers/0` now changes the sidecar.
      fix: Correct the index, or use a strategic merge patch, which finds the element by name.
    - name: replicas-outside-autoscaler
      severity: Error
      finds: "`replicas` outside the range of its HorizontalPodAutoscaler or KEDA ScaledObject."
      example: "A Deployment sets `replicas: 1`, and its autoscaler `minReplicas: 3`. Each undoes what the other did."
      fix: Remove `replicas`, and leave it to the autoscaler.
    - name: schema-stale
      manual: rendering.md
      severity: Error if the output differs for it, else a warning
      finds: Generated schema files that are out of date.
      example: A CRD gains a list, and `sebumi-openapi.yaml` was written before that.
      fix: Run `sebumi schema --write`, and commit the files.
    - name: stock-differs
      manual: rendering.md
      severity: Error if a container or an image is lost, or a generated name is not followed; else a warning
      finds: The deployer's kustomize does not do what the kustomization means for a custom resource.
      example: A patch sets the memory of one container of an Argo Rollout. Kustomize replaces the whole list, and the sidecar is lost.
      fix: Run `sebumi schema --write`, and commit the files.
    - name: undefined-variable
      severity: Error
      finds: A Flux variable with no value and no default, or one that a script sets itself and does not escape.
      example: "`host: shop.${DOMIAN}`, where `postBuild` defines `DOMAIN`. Flux puts in an empty string."
      fix: Correct the name, define the variable, or give it a default with `${NAME:=value}`. In a script, write `$${NAME}`.
    - name: unknown-field
      severity: Error
      finds: A field that the server would refuse or drop.
      example: "`replica: 3` in a Deployment, for `replicas: 3`."
      fix: Correct the field's name or its indentation, or remove it.
      details:
        - >-
          A schema from a catalog may be older than your operator. So a field that it lacks is an error only if it is similar to
          a known field, or is known one level up or down, and is otherwise a warning. A complaint that also holds for another object of
          the base is dropped.
    - name: unlikely-quantity
      severity: Error
      finds: A request or a limit in an implausible unit, such as `512m` of memory.
      example: "`memory: 256m` is a quarter of a byte. A memory limit of `512` and `cpu: 100Mi` are found too."
      fix: Write the unit that you mean, such as `256Mi` of memory or `100m` of CPU.

- title: Rendering and review
  about: The commands that render or judge a change report these.
  rules:
    - name: allow-unused
      manual: data-loss.md#accepting-a-finding
      severity: Note
      finds: A `Sebumi-Allow` trailer that matches no finding.
      example: The trailer names `PersistentVolumeClaim/data`, and the finding is about `PersistentVolumeClaim/ledger-data`.
      fix: "Write it as `Sebumi-Allow: RULE Kind/name`, with the rule and the object of the finding."
    - name: flux-schema-leak
      manual: rendering.md
      severity: Warning
      finds: A Flux older than 2.9, which keeps one build's `openapi` file for later builds.
      example: You run `sebumi schema --write` in a repository that installs Flux 2.4. Other apps' patches may then stop merging.
      fix: Upgrade Flux before you merge the schema files.
    - name: not-deployed
      manual: checks.md#which-apps-are-judged
      severity: Warning
      finds: A changed manifest that no deployer applies.
      example: You add `apps/web/ingress.yaml`, and the kustomization beside it does not list it.
      fix: List the file under `resources`. If it is not meant to be deployed, add it to `ignore` in sebumi.yaml.
      details:
        - >-
          It is also reported for a manifest that the base deploys and the head leaves behind, and for a changed app below a
          deployed kustomization that does not list it.
        - >-
          The rules that need no other object still check the file.
    - name: render-failed
      severity: Error; a warning if the base fails too
      finds: An app that does not build.
      example: A file is renamed, and the kustomization still lists the old name.
      fix: Correct the file that the finding points at. `sebumi render APP` builds that app alone.
      details:
        - >-
          It is also reported when a build or a chart needs a file that the deployer would not get: one that git ignores, or
          that Flux's `.sourceignore` or the source's `spec.ignore` leaves out.
        - >-
          A change that gives an Application a `targetRevision` which the checkout lacks is an error. It is inconclusive if the
          checkout is shallow, has only some branches, or is a fork's. A revision that the base names too is assumed to exist.
        - >-
          When a change repairs an app that did not build, the app's other faults show for the first time. They count as
          existing, unless a YAML document that the change adds or edits mentions their object or field, or the change edits a
          file of the app's chart.
        - >-
          An app that failed on the base too is an error if it now fails at a line that the change wrote, unless that is in a
          file which the base lacked and failed for. While an app does not render,
          its changed files are still checked for their syntax, unknown fields and broken text.
        - >-
          It is only a warning for a directory that is named as an example, a sample or a template and that nothing declares, in a
          repository that declares its apps, unless it built on the base.
    - name: snapshot-old
      manual: snapshots.md
      severity: Warning
      finds: A snapshot so old that the cluster may have changed since.
      example: The snapshot of production was taken last year, and lacks the CRDs that were installed since.
      fix: Take it again with `sebumi snapshot --context NAME --out FILE`.

- title: Rehearsal
  about: "`verify` and `review` find these on a throwaway cluster."
  manual: rehearsal.md
  rules:
    - name: assertion-failed
      severity: Error
      finds: One of your `verify.assertions` does not hold.
      example: An assertion wants two ready replicas, and the change leaves one.
      fix: Make it true, or change the assertion.
    - name: assumed-object
      severity: Warning
      finds: The change starts to use a Secret, a namespace, a priority class or another object that no app declares.
      example: A Deployment gains an `envFrom` with a Secret that someone is to create by hand. The rehearsal uses a placeholder.
      fix: Make sure that the real cluster has the object, or add it to the repository.
    - name: base-unhealthy
      severity: Note
      finds: The change cures an app that was unhealthy in the base.
      example: The base's pods are refused, and the change corrects their template.
      fix: Nothing needs fixing.
    - name: command-failed
      severity: Error
      finds: One of your `verify.commands` failed.
      example: A smoke test exits with 1 after the change is applied.
      fix: Read the command's output in the finding, and correct the change or the command.
    - name: container-refused
      severity: Error
      finds: The kubelet cannot create or start a container.
      example: "`command` names a program that the new image no longer has."
      fix: Make the container's command and security context fit its image.
    - name: crash-loop
      severity: Error
      finds: A container crashed three times. Crashes while a neighbour is still starting do not count as certain.
      example: The new version needs another environment variable, and exits without it.
      fix: Read the log in the finding. If the app needs a database or a cloud account, set its `depth` to `sim` in sebumi.yaml.
    - name: deletion-stuck
      severity: Error
      finds: A pruned object keeps its finalizer.
      example: One change removes an operator and its custom resources, so nothing is left to clear their finalizers.
      fix: Remove the objects in an earlier change than their controller.
    - name: image-unavailable
      severity: Inconclusive
      finds: An image could not be pulled, though it may exist.
      example: The registry wants a login that the rehearsal's node does not have.
      fix: Pull the image on the host first, or give its registry a mirror in sebumi.yaml.
    - name: job-failed
      severity: Error
      finds: A Job or a hook failed.
      example: A chart's `pre-upgrade` hook runs a migration, which exits with 1.
      fix: Read the log in the finding, and correct the Job or what it needs.
    - name: missing-config
      severity: Error
      finds: A pod names a ConfigMap, a Secret or a key that is not there.
      example: A ConfigMap is renamed, and a volume still mounts the old name.
      fix: Correct the name, or declare the object.
    - name: no-endpoints
      severity: Error
      finds: A Service had endpoints on the base, and has none.
      example: "The Service now selects `app: shop`, and the pods still have `app: web`."
      fix: Make the selector and the target port match the pods.
    - name: not-ready
      severity: Error
      finds: An object was not healthy within `--timeout`, or its health expression says that it failed.
      example: The new version serves `/healthz`, and the readiness probe still asks for `/health`.
      fix: Make the probe match what the new version serves. If the app is only slow, raise `--timeout`.
    - name: pod-refused
      severity: Error
      finds: Admission refuses a workload's pods.
      example: "A Deployment gains `hostNetwork: true` in a namespace that enforces the `baseline` Pod Security level."
      fix: Make the pod template meet the policy, the quota or the LimitRange that refuses it.
    - name: probe-failed
      severity: Error
      finds: One of your `verify.probes` did not get the answer that it expects.
      example: A request for `/ready` gets 404 from the new version.
      fix: Make the Service answer it, or change the probe.
    - name: pruned-in-use
      severity: Error
      finds: Pruning a CRD or a namespace would delete an object that stays.
      example: One app drops a Namespace in which another app still has a Deployment.
      fix: Keep it, or turn off pruning for it in an earlier change.
    - name: release-failed
      severity: Error
      finds: Helm failed, and named no object.
      example: A chart's new version has an object of a kind whose CRD the upgrade does not install.
      fix: Correct the chart's values, or the release's policy for CRDs.
    - name: reverted-field
      manual: rehearsal.md#when-an-operator-reverts-your-edit
      severity: Error
      finds: Something in the cluster rewrote a field that the change set.
      example: You change the image of a Deployment that an operator owns, and the operator changes it back.
      fix: Set the value where the controller takes it from. If the rewrite is meant, list the field under `verify.ignore`.
    - name: rollback-failed
      severity: Warning
      finds: With `--rollback`, the base could not be applied again over the head.
      example: The head stores a CRD's objects in a new version, which the base's CRD does not have.
      fix: Plan the way back before you merge, since a revert will not be enough.
    - name: rollback-passed
      severity: Note
      finds: With `--rollback`, the base could be applied again over the head.
      example: An image is bumped, and the old one rolls out again.
      fix: Nothing needs fixing.
    - name: unschedulable
      severity: Error; inconclusive on kind, whose node is unlike the real ones
      finds: A pod can never be placed.
      example: A Deployment with two replicas is pinned to one node, and gains an anti-affinity to its own pods.
      fix: Relax the selector, the affinity or the requests that the scheduler names.
    - name: webhook-unreachable
      severity: Error
      finds: A webhook did not answer within the timeout.
      example: An operator's Service moves to port 9443, and its webhook configuration still calls 443.
      fix: Check the webhook's Service, port, certificate and `caBundle`.

- title: Terraform
  about: "`plan` and `review` report these."
  manual: terraform.md
  rules:
    - name: plan-differs
      severity: Error
      finds: Only versions changed, and yet the plan differs from the base's.
      example: A module's new version changes a default, and the plan now replaces a disk.
      fix: Adapt the configuration to the new version, or accept the difference under `terraform.allow`.
      details:
        - >-
          When a person's change mixes a bump with other edits, the plans are not compared. `upgrade` and `promote` do compare
          them, with the files that hold only new versions put back.
    - name: plan-not-empty
      severity: Error; a warning if the base has it too
      finds: Right after a rehearsal applied the root, the next plan still has changes.
      example: The configuration sets a value that the cluster rewrites, so every plan wants to set it again.
      fix: Set the value that the cluster keeps, or list the attribute under `ignore_changes`.
    - name: protected-resource
      severity: Error
      finds: The plan destroys or replaces a resource that `protect` in sebumi.yaml names.
      example: A database's resource is renamed, so Terraform would destroy it and create another.
      fix: Keep it with a `moved` or `removed` block, or take it out of `protect` if it should go.
    - name: rehearsal-refused
      severity: Warning
      finds: A root is not applied in a rehearsal, since it could reach something real.
      example: A root that is set to be rehearsed also uses a cloud provider.
      fix: Move what the finding names into a root of its own, or only plan this one.
    - name: root-removed
      severity: Warning
      finds: A root is removed. That destroys nothing, and leaves what is in its state with nothing to manage it.
      example: The change deletes `infra/old`, whose state still holds a bucket.
      fix: Destroy its resources, or move them to another root, in an earlier change.
    - name: stale-lock
      severity: Warning
      finds: The lock file does not fit the provider versions that the root asks for.
      example: A constraint moves to `~> 3.0`, and `.terraform.lock.hcl` still holds 2.38.0.
      fix: In the root, run `terraform init -upgrade`, and then `terraform providers lock` for each of your platforms.
    - name: terraform-error
      severity: Error; a warning if the base has it too
      finds: Terraform cannot validate or plan the root.
      example: A resource uses `var.region`, which is not declared.
      fix: Correct the line that Terraform's message points at.
      details:
        - >-
          An error is blamed on something outside the repository only if Terraform's own summary says so, as for a missing
          variable, or if it is the phrase of a download, a backend or a remote provider for a failed connection or login.
        - >-
          The root's own values and quoted text are left out of that test. An error in an expression or a condition is always
          the root's.
    - name: terraform-rehearsal
      severity: Error; a warning if the base has it too
      finds: The root fails when it is applied to the throwaway cluster.
      example: The plan is valid, and the API server refuses one of its objects.
      fix: Correct the resource that Terraform's message names.
    - name: terraform-upgrade
      severity: Error if the root fails without the rewrite, else a warning
      finds: A newer Terraform needs the root to be rewritten by its upgrade command.
      example: A root in the syntax of 0.11 is tried with 0.12.
      fix: Apply the patch that comes with the finding.
      details:
        - >-
          When a root fails after crossing 0.12 or 0.13, sebumi runs `0.12upgrade` or `0.13upgrade` on a copy. `--report DIR`
          saves the patch, and the report points at what still fails.
        - >-
          `0.13upgrade` asks the registry for each provider's source, so with `--offline` it leaves a comment there instead.
        - >-
          State must be applied once under 0.13 before 0.14 reads it. sebumi does not do that, so later versions only validate
          such a root.
    - name: terraform-version
      severity: Error
      finds: The root fails with another version of Terraform that it is tried with.
      example: With `--terraform 1.9.8`, an argument that only a later version knows is refused.
      fix: Adapt the line that Terraform's message points at, or stay on the version that works.

- title: Updates and unattended runs
  about: "`bump`, `upgrade`, `promote`, `nightly` and `init` report these."
  rules:
    - name: action-not-named
      manual: guides/required-check.md
      severity: Warning
      finds: A workflow that `init` wrote does not yet say where sebumi's action is.
      example: "The workflow has `uses: OWNER/sebumi@REF`."
      fix: Put in the repository and the commit of your copy of sebumi, as `init --action` does.
    - name: bypasses-promotion
      manual: bumping.md#environments
      severity: Warning
      finds: One pin serves several environments, so its update reaches them all without a promotion.
      example: An image's tag is written only in the base that staging and production share.
      fix: Give each environment a pin of its own, such as an `images` entry in its overlay.
    - name: checkout-differs
      manual: github.md
      severity: Note
      finds: The checkout differs from the branch on origin that the pull requests start from.
      example: You run `sebumi upgrade --pr` with a commit that is not pushed. The pull requests do not include it.
      fix: Push or pull first, if the difference matters.
    - name: downgrade
      manual: promotion.md#promote
      severity: Error
      finds: A promotion would move an environment to an older version.
      example: Production got 1.4.1 as a hotfix, and staging still has 1.4.0.
      fix: Bring the earlier environment up to date, or pass `--allow-downgrade`.
    - name: promotion-leaks
      manual: promotion.md#promote
      severity: Error
      finds: A promotion to one environment would change another too.
      example: Production's overlay builds on staging's, and has no pin of its own.
      fix: Give the other environment a pin of its own.
    - name: renovate-unsupported
      manual: bumping.md#beside-or-instead-of-renovate
      severity: Warning for a rule that cannot be followed, else a note
      finds: A setting in Renovate's file that sebumi does not understand.
      example: A package rule uses `matchConfidence`.
      fix: Say the same under `bump.rules` in sebumi.yaml.
    - name: upstream-changed
      manual: nightly.md#since-last-night
      severity: Error
      finds: An upstream's content changed under the same version since the previous nightly report.
      example: A chart's version 1.2.0 is published again with other templates.
      fix: Find out why before anything deploys it. Pin it by digest or commit, or keep a copy in the repository.
    - name: upstream-vanished
      manual: nightly.md
      severity: Error
      finds: A chart or a remote that an app needs is no longer there.
      example: A chart's repository drops the version that you pin. What runs today cannot be installed again.
      fix: Move to a version or an address that exists, or keep a copy in the repository.
    - name: version-passed-over
      manual: bumping.md#which-version
      severity: Note
      finds: A newer version exists, and is not taken.
      example: A remote base and an image share one version, and only the base has 1.2.0 so far.
      fix: Usually nothing. A later run takes the version once the reason is gone.
    - name: version-unusable
      severity: Warning on the update that it holds
      finds: An upstream lists a version, and what that version needs cannot be downloaded.
      example: A chart's index lists 2.0.0, and its archive is not there.
      fix: Wait for the upstream to publish it, or leave the version out under `bump.rules`.
