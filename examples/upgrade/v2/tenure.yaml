plugins: [{name: lifetime, source: ./lifetime.rego}]
