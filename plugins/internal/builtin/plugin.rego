# METADATA
# title: Tenure's built-in policies
# description: |
#   To change one, run `tenure plugin init FOLDER --builtin`, list that folder in
#   tenure.yaml, and switch the built-in off with `enabled: false`.
package tenure

import data.sdk

manifest := {"abi": 1, "version": "2.0.0"}

# A setting left blank in YAML is null, and counts as left out.
given(settings, name) if settings[name] != null

duration_faults(settings, names) := {fault |
	some name in names
	given(settings, name)
	fault := sprintf("%s: %s", [name, sdk.duration_fault(settings[name])])
}

# In a verdict, too, null counts as left out.
seconds_or_null(settings, name) := sdk.duration(settings[name]) if given(settings, name)

else := null
