package tenure

import data.sdk

validate contains fault if {
	input.hook == "repair"
	some fault in repair_faults
}

repair_faults contains fault if some fault in sdk.unknown_settings(input.settings, {"rules", "defaults"})

repair_faults contains sprintf("defaults: %s is not true or false", [json.marshal(input.settings.defaults)]) if {
	given(input.settings, "defaults")
	not is_boolean(input.settings.defaults)
}

repair_faults contains sprintf("rules: %s is not a list of rules", [json.marshal(input.settings.rules)]) if {
	given(input.settings, "rules")
	not is_array(input.settings.rules)
}

repair_faults contains fault if {
	is_array(input.settings.rules)
	some i, rule in input.settings.rules
	not is_object(rule)
	fault := sprintf("rules[%d]: %s is not a rule: give condition, status and after", [i, json.marshal(rule)])
}

repair_faults contains sprintf("rules[%d]%s: %s", [i, label, fault]) if {
	some i, faults in rule_faults
	some fault in faults
	label := concat("", [sprintf(" (%s)", [name]) | name := pool_rules[i].condition; is_string(name)])
}

repair_faults contains fault if {
	some [condition, state], found in fallbacks
	count(found) == 0
	fault := sprintf("rules: %s=%s has no fallback: add a rule for it without a reason", [condition, state])
}

repair_faults contains fault if {
	some [condition, state], found in fallbacks
	count(found) > 1
	fault := sprintf("rules: %s=%s has %d fallbacks: give all but one a reason", [condition, state, count(found)])
}

pool_rules[i] := rule if {
	is_array(input.settings.rules)
	some i, rule in input.settings.rules
	is_object(rule)
}

pair(rule) := [rule.condition, status(rule.status)]

statuses := ["True", "False", "Unknown"]

fallbacks[key] := [i | some i, rule in pool_rules; pair(rule) == key; pattern(rule) == ""] if {
	some key in {pair(rule) | some rule in pool_rules; is_string(rule.condition); status(rule.status) in statuses}
}

rule_faults[i] contains fault if {
	some i, rule in pool_rules
	known := {"condition", "status", "reason", "after", "action", "gracePeriod", "keep", "priority"}
	some fault in sdk.unknown_settings(rule, known)
}

rule_faults[i] contains "condition: give the type of a node condition, such as Ready" if {
	some i, rule in pool_rules
	not is_condition_type(object.get(rule, "condition", null))
}

rule_faults[i] contains `status: missing: give "True", "False" or "Unknown"` if {
	some i, rule in pool_rules
	not given(rule, "status")
}

rule_faults[i] contains sprintf("status: %s", [sdk.choice_fault(status(rule.status), statuses)]) if {
	some i, rule in pool_rules
	given(rule, "status")
}

rule_faults[i] contains `status: "True" would repair every healthy node: give "False" or "Unknown"` if {
	some i, rule in pool_rules
	pair(rule) == ["Ready", "True"]
}

rule_faults[i] contains sprintf("action: %s", [sdk.choice_fault(action(rule), ["Reboot", "Replace", "Ignore"])]) if {
	some i, rule in pool_rules
}

rule_faults[i] contains fault if {
	some i, rule in pool_rules
	pattern(rule) == ""
	action(rule) in {"Reboot", "Ignore"}
	fault := sprintf("action: a rule without a reason is the fallback, which must be Replace, not %s", [action(rule)])
}

rule_faults[i] contains sprintf("reason: %s is not a regular expression in Go's syntax", [shown]) if {
	some i, rule in pool_rules
	not regex.is_valid(pattern(rule))
	shown := sprintf("`%v`", [rule.reason])
}

rule_faults[i] contains "after: missing: say how long the condition must last, such as 30m" if {
	some i, rule in pool_rules
	action(rule) != "Ignore"
	not given(rule, "after")
}

rule_faults[i] contains fault if {
	some i, rule in pool_rules
	some fault in duration_faults(rule, {"after", "gracePeriod"})
}

rule_faults[i] contains sprintf("keep: %s", [sdk.keep_fault(rule.keep)]) if {
	some i, rule in pool_rules
	given(rule, "keep")
}

rule_faults[i] contains "keep: an Ignore replaces no node, so there is none to keep: remove keep" if {
	some i, rule in pool_rules
	given(rule, "keep")
	action(rule) == "Ignore"
}

rule_faults[i] contains sprintf("priority: %s is not a whole number from 0 to 100", [json.marshal(rule.priority)]) if {
	some i, rule in pool_rules
	given(rule, "priority")
	not rule.priority in numbers.range(0, 100)
}

is_condition_type(value) if {
	is_string(value)
	regex.match(`^\S+$`, value)
}
