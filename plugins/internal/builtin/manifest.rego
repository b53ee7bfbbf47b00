# METADATA
# title: Tenure's built-in policies
# description: |
#   One file for each hook. To change one, copy this folder, list the copy in
#   tenure.yaml, and switch the built-in off with `enabled: false`.
package tenure

manifest := {"abi": 1, "version": "1.0.0"}

# A setting left blank in YAML is null, and counts as left out.
given(settings, name) if settings[name] != null
