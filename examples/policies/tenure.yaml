# tenure plugin inspect --config examples/policies/tenure.yaml
plugins:
- {name: node-problem-detector, source: ./node-problem-detector}
- {name: minimum-version, source: ./minimum-version}
- {name: change-freeze, source: ./change-freeze}
- {name: spark, source: ./spark}
