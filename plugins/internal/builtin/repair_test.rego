package tenure_test

import data.tenure

since := 1772452800

# The verdicts on a node with one condition, as [action, seconds to wait, fallback].
repairs(settings, condition_type, status, reason) := outlines if {
	condition := {"type": condition_type, "status": status, "reason": reason, "since": since}
	verdicts := tenure.repair with input as {"node": {"conditions": [condition]}, "settings": settings}
	outlines := {[v.action, object.get(v, "at", since) - since, v.fallback] | some v in verdicts}
}

faults(hook, settings) := messages if messages := tenure.validate with input as {"hook": hook, "settings": settings}

test_defaults_replace_after_half_an_hour[name] if {
	some name in {"Ready", "ContainerRuntimeReady", "KernelReady", "NetworkingReady", "StorageReady"}
	repairs({}, name, "False", "Any") == {["Replace", 1800, true]}
	repairs({}, name, "True", "Any") == set()
}

test_only_ready_may_be_unknown if {
	repairs({}, "Ready", "Unknown", "") == {["Replace", 1800, true]}
	repairs({}, "KernelReady", "Unknown", "") == set()
	repairs({}, "DiskPressure", "False", "") == set()
}

test_gpu_faults_that_a_reset_clears[xid] if {
	some xid in [46, 48, 62, 63, 64, 95, 109, 110, 136, 143, 155, 156, 158]
	reason := sprintf("NvidiaXID%dError", [xid])
	repairs({}, "AcceleratedHardwareReady", "False", reason) == {["Replace", 600, true], ["Reboot", 600, false]}
}

test_other_gpu_faults[reason] if {
	some reason in ["NvidiaXID79Error", "NvidiaXID148Error", "NvidiaXID481Error", "NeuronDMAError"]
	repairs({}, "AcceleratedHardwareReady", "False", reason) == {["Replace", 600, true]}
}

test_the_monitor_is_no_reason_to_repair if {
	["Ignore", 0, false] in repairs({}, "AcceleratedHardwareReady", "False", "DCGMHealthCode4")
}

test_rules_replace_the_defaults_of_their_pair_only if {
	settings := {"rules": [{"condition": "Ready", "status": false, "after": "5m"}]}
	repairs(settings, "Ready", "False", "") == {["Replace", 300, true]}
	repairs(settings, "Ready", "Unknown", "") == {["Replace", 1800, true]}
	repairs(object.union(settings, {"defaults": false}), "Ready", "Unknown", "") == set()
}

test_blank_settings_count_as_left_out if {
	rule := {"condition": "Ready", "status": "False", "after": 0, "action": null, "reason": null, "gracePeriod": null}
	faults("repair", {"rules": [rule], "defaults": null}) == set()
	repairs({"rules": [rule]}, "Ready", "False", "") == {["Replace", 0, true]}
	repairs({"rules": null, "defaults": null}, "Ready", "False", "") == {["Replace", 1800, true]}
}

test_a_verdict_carries_its_rule if {
	rule := {"condition": "Disk", "status": true, "reason": "Full", "after": "1m", "gracePeriod": "0s", "priority": 7}
	condition := {"type": "Disk", "status": "True", "reason": "IsFullNow", "since": since}
	verdicts := tenure.repair with input as {"node": {"conditions": [condition]}, "settings": {"rules": [rule]}}
	verdicts == {{
		"action": "Replace", "condition": "Disk", "at": since + 60,
		"gracePeriodSeconds": 0, "priority": 7, "fallback": false,
		"why": "Disk is True (IsFullNow), and the pool's rule for reason Full says Replace after 1m",
	}}
}

test_the_defaults_are_valid_rules if {
	rules := [object.union(rule, {"condition": name, "status": status}) |
		some name, by_status in tenure.default_rules
		some status, listed in by_status
		some rule in listed
	]
	faults("repair", {"rules": rules}) == set()
}

test_each_fault_of_a_rule_is_named[want] if {
	some want, change in {
		`rules[0] (Ready): afetr: unknown setting: did you mean "after"?`: {"afetr": "1m"},
		"rules[0]: condition: give the type": {"condition": 3},
		"(Ready): status: missing": {"status": null},
		`status: "false" is not allowed`: {"status": "false"},
		"would repair every healthy node": {"status": true},
		`action: "Restart" is not allowed`: {"action": "Restart"},
		"must be Replace, not Reboot": {"action": "Reboot"},
		"reason: `XID(48` is not a regular expression": {"reason": "XID(48"},
		"reason: `48` is not a regular expression": {"reason": 48},
		"Ready=False has no fallback": {"reason": "Lost"},
		"after: missing": {"after": null},
		"after: -1m is negative": {"after": "-1m"},
		"gracePeriod: 30 has no unit": {"gracePeriod": 30},
		"priority: 101 is not": {"priority": 101},
		"priority: 1.5 is not": {"priority": 1.5},
	}
	rule := object.union({"condition": "Ready", "status": "False", "after": "1m"}, change)
	some fault in faults("repair", {"rules": [rule]})
	contains(fault, want)
}

test_each_fault_of_the_set_is_named[want] if {
	rule := {"condition": "Ready", "status": false, "after": "1m"}
	some want, settings in {
		`did you mean "rules"?`: {"rule": []},
		"is not true or false": {"defaults": "no"},
		"is not a list of rules": {"rules": rule},
		"rules[0]: 3 is not a rule": {"rules": [3]},
		"Ready=False has 2 fallbacks": {"rules": [rule, object.union(rule, {"status": "False"})]},
	}
	some fault in faults("repair", settings)
	contains(fault, want)
}
