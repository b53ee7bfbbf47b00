rules:
  idiomatic:
    # Every plugin is `package tenure`, in a folder named for what it does.
    directory-package-mismatch:
      level: ignore
  # The tests share functions that ask a hook.
  performance:
    with-outside-test-context:
      ignore:
        files: ["*_test.rego"]
  style:
    external-reference:
      ignore:
        files: ["*_test.rego"]
