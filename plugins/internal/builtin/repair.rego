package tenure

import data.sdk

# METADATA
# description: Each rule that matches one of the node's conditions gives a verdict; Tenure merges them.
# entrypoint: true
repair contains verdict if {
	some condition in input.node.conditions
	[origin, rules] := rules_for(condition)

	some rule in rules
	regex.match(pattern(rule), condition.reason)

	verdict := object.union(outcome(rule, condition), {
		"condition": condition.type,
		"fallback": pattern(rule) == "",
		"why": explanation(origin, rule, condition),
	})
}

# The pool's rules for a condition and status take the place of the defaults for that pair.
rules_for(condition) := ["pool's", rules] if {
	input.settings.rules
	rules := [rule |
		some rule in input.settings.rules
		rule.condition == condition.type
		status(rule.status) == condition.status
	]
	count(rules) > 0
} else := ["default", default_rules[condition.type][condition.status]] if {
	not input.settings.defaults == false
}

default_rules := {
	"Ready": {"False": [{"after": "30m"}], "Unknown": [{"after": "30m"}]},
	"ContainerRuntimeReady": {"False": [{"after": "30m"}]},
	"KernelReady": {"False": [{"after": "30m"}]},
	"NetworkingReady": {"False": [{"after": "30m"}]},
	"StorageReady": {"False": [{"after": "30m"}]},
	"AcceleratedHardwareReady": {"False": [
		{"after": "10m"},
		# Resetting the GPU clears these.
		{"reason": `^NvidiaXID(46|48|62|63|64|95|109|110|136|143|155|156|158)Error$`, "after": "10m", "action": "Reboot"},
		# The monitoring is at fault, and would be on a new node too.
		{"reason": `^DCGM`, "action": "Ignore"},
	]},
}

outcome(rule, _) := {"action": "Ignore"} if action(rule) == "Ignore"

outcome(rule, condition) := {
	"action": action(rule),
	"at": condition.since + sdk.duration(rule.after),
	"gracePeriodSeconds": seconds_or_null(rule, "gracePeriod"),
	"priority": object.get(rule, "priority", 0),
} if {
	action(rule) != "Ignore"
}

explanation(origin, rule, condition) := sprintf("%s is %s%s, and the %s %s says %s%s", [
	condition.type, condition.status, concat("", [sprintf(" (%s)", [condition.reason]) | condition.reason != ""]),
	origin, rule_name(rule),
	action(rule), concat("", [sprintf(" after %v", [rule.after]) | action(rule) != "Ignore"]),
])

rule_name(rule) := "fallback rule" if pattern(rule) == ""

else := sprintf("rule for reason %s", [rule.reason])

action(rule) := rule.action if given(rule, "action")

else := "Replace"

pattern(rule) := rule.reason if given(rule, "reason")

else := ""

# YAML reads True and False without quotes as booleans.
status(value) := "True" if value == true

else := "False" if value == false

else := value
