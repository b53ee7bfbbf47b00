plugins:
- {name: endless, source: ./endless.rego}
