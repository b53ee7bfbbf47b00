# METADATA
# title: A change freeze, set by an annotation on the pool
# description: |
#   kubectl annotate tenurepool general example.com/freeze=2026-12-27T08:00:00Z
#   holds off expiry, drift and consolidation until then; "true" does until it
#   is taken away. Repairs and Forceful expiry go on. It needs no clock, since
#   Tenure wakes by itself at notBefore.
package tenure

manifest := {"abi": 1, "version": "1.0.0"}

freeze := input.pool.annotations["example.com/freeze"]

until := time.parse_rfc3339_ns(freeze) / 1000000000 if regex.match(`^\d{4}-\d\d-\d\dT`, freeze)

# METADATA
# entrypoint: true
candidate contains {"notBefore": until, "why": sprintf("changes are frozen until %s", [freeze])}

# Whatever else it says, someone meant to freeze the pool.
candidate contains {"hold": true, "why": sprintf("changes are frozen (%s)", [freeze])} if {
	freeze != "false"
	not until
}
