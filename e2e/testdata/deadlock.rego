package tenure

repair contains {"action": "Replace", "condition": c.type, "at": c.since + 600} if {
	some c in input.node.conditions
	c.type == "KernelDeadlock"
	c.status == "True"
}
