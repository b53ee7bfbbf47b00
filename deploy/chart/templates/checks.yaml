{{- /* What the schema cannot say, or could not explain. Each would otherwise show only once the pods ran. */}}
{{- $values := .Values }}

{{- if regexMatch "@|:[^/]*$" ($values.image.repository | default "") }}
{{- fail (printf "image.repository is %q: give the tag in image.tag, and a digest in image.digest" $values.image.repository) }}
{{- end }}

{{- range $path, $_ := $values.files }}
{{- if or (not (regexMatch `^\w[\w.-]*(/\w[\w.-]*)*$` $path)) (contains ".." $path) }}
{{- fail (printf "files: %q is not allowed: give a path such as policies/freeze.rego, of letters, digits, dots, dashes and underscores" $path) }}
{{- end }}
{{- if has $path (list "tenure.yaml" "tenure.lock") }}
{{- fail (printf "files: the chart writes %s itself, from the values plugins, providers, registries and lock" $path) }}
{{- end }}
{{- end }}

{{- range $i, $plugin := $values.plugins }}
{{- if hasPrefix "oci://" $plugin.source }}
{{- if not $values.lock }}
{{- fail (printf "plugins[%d] (%s): a plugin from a registry must be pinned: run `tenure plugin lock`, and give --set-file lock=tenure.lock" $i $plugin.name) }}
{{- end }}
{{- else if not (isAbs $plugin.source) }}
{{- $source := clean $plugin.source }}
{{- $found := false }}
{{- range $path, $_ := $values.files }}
{{- $found = or $found (has $source (list $path ".")) (hasPrefix (print $source "/") $path) }}
{{- end }}
{{- if not $found }}
{{- fail (printf "plugins[%d] (%s): source %q is not among the files: put its text in the value files, under %q" $i $plugin.name $plugin.source $source) }}
{{- end }}
{{- end }}
{{- end }}

{{- range $i, $provider := $values.providers }}
{{- if not (and (or (isAbs $provider.source) (hasPrefix "oci://" $provider.source)) $values.lock) }}
{{- fail (printf "providers[%d] (%s): give an oci:// source, or the absolute path of its program in the image or in an extra volume, and pin it with --set-file lock=tenure.lock" $i $provider.name) }}
{{- end }}
{{- end }}

{{- /* With no cluster to look up, Helm only prints, and something else applies. */}}
{{- if and $values.pools (hasPrefix "v3." .Capabilities.HelmVersion.Version) (lookup "v1" "Namespace" "" "kube-system") }}
{{- fail "pools needs Helm 4, since Helm 3 silently drops a change to a pool that it adopts: apply the pools with kubectl instead" }}
{{- end }}
{{- range $name, $pool := $values.pools }}
{{- if and (eq $pool.spec.provider "karpenter") $values.rbac.create (not $values.rbac.karpenter) }}
{{- fail (printf "pools.%s has the provider karpenter: set rbac.karpenter to true" $name) }}
{{- end }}
{{- range $pool.spec.gates }}
{{- if and .cronJob $values.rbac.create (not $values.rbac.gateJobs) }}
{{- fail (printf "pools.%s: gate %s has a cronJob: set rbac.gateJobs to true" $name .name) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Whoever may make the roles may list leases. An upgrade is never held up. */}}
{{- if and .Release.IsInstall $values.rbac.create }}
{{- range (lookup "coordination.k8s.io/v1" "Lease" "" "").items }}
{{- if and (eq .metadata.name "tenure") (ne .metadata.namespace $.Release.Namespace) (dig "spec" "holderIdentity" "" .) }}
{{- $renewed := dig "spec" "renewTime" "" . | toDate "2006-01-02T15:04:05Z07:00" }}
{{- if $renewed.After (dateModify "-1m" now) }}
{{- fail (printf "another controller holds the lease %s/tenure, and both would act on the same nodes: stop it first, or install in its namespace" .metadata.namespace) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- /* The default affinity must not be what leaves a replica with no node. Whoever may make the roles may list nodes. */}}
{{- $affinity := $values.affinity | default dict }}
{{- $terms := dig "requiredDuringSchedulingIgnoredDuringExecution" "nodeSelectorTerms" list ($affinity.nodeAffinity | default dict) }}
{{- if and $values.rbac.create (has (fromYaml "matchExpressions: [{key: tenure.sh/capacity-type, operator: DoesNotExist}]") $terms) }}
{{- $launched := 0 }}
{{- $others := 0 }}
{{- range (lookup "v1" "Node" "" "").items }}
{{- $labels := .metadata.labels | default dict }}
{{- if not (include "tenure.mayRunOn" (list $ .)) }}
{{- else if and (hasKey $labels "tenure.sh/pool") (hasKey $labels "tenure.sh/capacity-type") }}
{{- $launched = add1 $launched }}
{{- else }}
{{- $others = add1 $others }}
{{- end }}
{{- end }}
{{- $needed := min $values.replicas (empty $affinity.podAntiAffinity | ternary 1 $values.replicas) }}
{{- if and $launched (lt (int $others) (int $needed)) }}
{{- fail (printf "affinity keeps Tenure off the nodes that it launched, which leaves %d for its pods, and they need %d: add nodes that a group maintains and that nodeSelector and tolerations allow, or set affinity.nodeAffinity to null" $others $needed) }}
{{- end }}
{{- end }}

{{- if and $values.aws.interruptionQueue (not $values.aws.clusterName) }}
{{- fail "aws.interruptionQueue needs aws.clusterName" }}
{{- end }}
{{- if and $values.aws.rebalance (not $values.aws.interruptionQueue) }}
{{- fail "aws.rebalance needs aws.interruptionQueue" }}
{{- end }}
