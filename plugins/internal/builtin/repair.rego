package tenure

import data.sdk

# METADATA
# description: Each rule that applies to one of the node's conditions gives a verdict; Tenure merges them.
# entrypoint: true
repair contains verdict if {
	some condition in input.node.conditions
	own := own_rules(condition)
	standard := standard_rules(condition)

	# The fallback is always given. Tenure drops it if any plugin knows the reason.
	some [origin, rules] in [
		prefer_own(fallback_among(own), fallback_among(standard)),
		prefer_own(matching(own, condition.reason), matching(standard, condition.reason)),
	]
	some rule in ignore_wins(rules)

	verdict := object.union(outcome(rule, condition), {
		"condition": condition.type,
		"fallback": pattern(rule) == "",
		"why": explanation(origin, rule, condition),
	})
}

own_rules(condition) := [rule |
	some rule in input.settings.rules
	rule.condition == condition.type
	status(rule.status) == condition.status
]

standard_rules(condition) := [rule |
	not input.settings.defaults == false
	some rule in default_rules[condition.type][condition.status]
]

fallback_among(rules) := [rule | some rule in rules; pattern(rule) == ""]

matching(rules, reason) := [rule | some rule in rules; pattern(rule) != ""; regex.match(rule.reason, reason)]

# A default gives way only where the pool has a rule for the same case. Otherwise
# a rule for one GPU fault would have nodes replaced for a fault of the monitor.
prefer_own(own, _) := ["pool's", own] if count(own) > 0

prefer_own([], standard) := ["default", standard]

# An Ignore is an exception to a wider rule, and would do nothing if that rule still applied.
ignore_wins(rules) := ignores if {
	ignores := [rule | some rule in rules; action(rule) == "Ignore"]
	count(ignores) > 0
} else := rules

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
	"keepSeconds": seconds_or_null(rule, "keep"),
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
