package tenure

manifest := {"abi": 1, "version": "1.2.3", "needs": ["clock", "pods"], "conditions": ["KernelReady", "Ready"]}

wait := object.get(input.settings, "wait", 0)

validate contains sprintf("wait must not be negative on %s", [input.hook]) if wait < 0

faults contains condition if {
	some condition in input.node.conditions
	condition.type in manifest.conditions
	condition.status != "True"
}

# METADATA
# entrypoint: true
repair contains {"action": "Ignore", "condition": fault.type, "why": fault.message} if {
	some fault in faults
	fault.reason == "Benign"
}

repair contains verdict if {
	some fault in faults
	fault.reason != "Benign"
	verdict := {
		"action": action(fault),
		"condition": fault.type,
		"at": max(array.concat([fault.since], input.node.reboots)) + wait,
		"gracePeriodSeconds": object.get(input.pool, "gracePeriodSeconds", null),
		"keepSeconds": keep,
		"priority": count(input.node.taints),
		"fallback": fault.reason == "",
		"why": concat("|", [fault.reason, fault.message]),
	}
}

default keep := null

keep := 604800 if input.node.labels.evidence == "wanted"

action(fault) := "Reboot" if {
	fault.status == "False"
	count(input.node.reboots) < 2
} else := "Replace"

expiration contains {"mode": mode, "at": node.createdAt + wait, "why": why} if {
	node := input.node
	mode := {"gold": "Graceful", "pci": "Forceful"}[node.labels.tier]
	why := concat("|", [
		node.name, node.instanceType, node.zone, node.capacityType, node.kubeletVersion, node.osImage,
		node.kernelVersion, object.get(node.annotations, "note", ""),
		input.pool.name, input.pool.provider, object.get(input.pool.labels, "team", ""),
	])
}

expiration contains {"mode": "Eventual", "at": input.node.createdAt, "gracePeriodSeconds": 0, "why": why} if {
	some taint in input.node.taints
	why := concat("|", [taint.key, taint.value, taint.effect])
}

candidate contains {
	"reasons": ["Underutilized", "Empty"],
	"notBefore": input.usage.lastPodChangeAt + wait,
	"taint": "PreferNoSchedule",
	"cost": object.get(input.usage.requested, "cpu", 0),
} if {
	input.usage.pods > 0
}

candidate contains {"reasons": ["Expired", "Drifted"], "taint": "None"} if input.usage.allocatable.memory > 4294967296

candidate contains {"hold": true, "notBefore": input.now} if input.pool.annotations.freeze == "true"

candidate contains verdict if {
	some pod in input.pods
	pod.labels.app == "spark"
	verdict := {
		"taint": "NoSchedule",
		"notBefore": object.get(pod, "startedAt", null),
		"cost": pod.priority,
		"why": concat("|", [pod.namespace, pod.name, pod.ownerKind, pod.phase, object.get(pod.annotations, "note", "")]),
	}
}
