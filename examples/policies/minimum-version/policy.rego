# METADATA
# title: Retire the nodes below a kernel or kubelet version
# description: |
#   Settings: `kernel` and `kubelet`, the least versions that may stay; `from`,
#   when the others begin to go; and `deadline`, from when pods no longer hold
#   them. Update the node image first, or each replacement will be retired too.
package tenure

import data.sdk

manifest := {"abi": 1, "version": "1.0.0"}

# METADATA
# entrypoint: true
expiration contains verdict if {
	some part, version in {"kernel": input.node.kernelVersion, "kubelet": input.node.kubeletVersion}
	release(version) < release(input.settings[part])

	some setting, mode in {"from": "Graceful", "deadline": "Eventual"}
	verdict := {
		"mode": mode,
		# A day of life at least keeps an image that is still old from churning the pool.
		"at": max([seconds(input.settings[setting]), input.node.createdAt + sdk.duration("1d")]),
		"why": sprintf("its %s %s is older than %s", [part, version, input.settings[part]]),
	}
}

# The numbers that a version starts with: [5, 15, 0, 1051] for "5.15.0-1051-aws".
release(version) := [to_number(digits) | some digits in regex.split(`[.-]`, start)] if {
	is_string(version)
	[start] := regex.find_n(`^\d+([.-]\d+)*`, trim_prefix(version, "v"), 1)
}

seconds(text) := time.parse_rfc3339_ns(text) / 1000000000 if is_time(text)

is_time(text) if {
	is_string(text)
	regex.match(`^20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)$`, text)
}

validate contains fault if some fault in sdk.unknown_settings(input.settings, {"kernel", "kubelet", "from", "deadline"})

validate contains "from: missing: say when to begin, such as 2026-03-02T09:00:00Z" if not input.settings.from

validate contains sprintf(`%s: %v is not a version in quotes, such as "6.1.128"`, [name, value]) if {
	some name, value in object.filter(input.settings, {"kernel", "kubelet"})
	not release(value)
}

validate contains sprintf("%s: %v is not a time such as 2026-03-02T09:00:00Z", [name, value]) if {
	some name, value in object.filter(input.settings, {"from", "deadline"})
	not seconds(value)
}
