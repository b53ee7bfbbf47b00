package tenure

# On a node with this label, it runs until its time is up.
candidate contains {"hold": true} if {
	input.node.labels.endless
	steps := numbers.range(1, 10000)
	some a in steps
	some b in steps
	a + b < 0
}
