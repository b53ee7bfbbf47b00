# METADATA
# title: Repair what node-problem-detector finds
# description: |
#   Its conditions are True when something is wrong. The setting `after` maps a
#   condition to a wait of the pool's own, as in {KernelDeadlock: 2m}.
package tenure

import data.sdk

manifest := {"abi": 1, "version": "1.0.0", "conditions": object.keys(problems)}

problems := {
	"KernelDeadlock": {"action": "Reboot", "after": "5m"},
	"ReadonlyFilesystem": {"action": "Replace", "after": "5m"},
	"CorruptDockerOverlay2": {"action": "Replace", "after": "10m"},
	"FrequentUnregisterNetDevice": {"action": "Reboot", "after": "15m"},
	"FrequentKubeletRestart": {"action": "Reboot", "after": "15m"},
	"FrequentContainerdRestart": {"action": "Reboot", "after": "15m"},
}

# METADATA
# entrypoint: true
repair contains verdict if {
	some condition in input.node.conditions
	condition.status == "True"

	problem := problems[condition.type]
	after := object.get(input.settings, ["after", condition.type], problem.after)
	verdict := {
		"action": problem.action,
		"condition": condition.type,
		"at": condition.since + sdk.duration(after),
		"why": sprintf("node-problem-detector reports %s (%s)", [condition.type, condition.reason]),
	}
}

validate contains fault if some fault in sdk.unknown_settings(input.settings, {"after"})

validate contains "after: give a wait for each condition, such as {KernelDeadlock: 2m}" if {
	not is_object(object.get(input.settings, "after", {}))
}

validate contains sprintf("after.%s", [fault]) if {
	is_object(input.settings.after)
	some fault in sdk.unknown_settings(input.settings.after, object.keys(problems))
}

validate contains sprintf("after.%s: %s", [name, sdk.duration_fault(wait)]) if some name, wait in input.settings.after
