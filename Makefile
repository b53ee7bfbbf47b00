# `make build`, `make demo`, `make test` and `make image` need only Go. The rest need `make tools` first.
export PATH := $(shell hack/tools --path):$(PATH)
export AWS_EC2_METADATA_DISABLED := true
# The linter caches findings with their absolute paths. From a checkout that has gone, they come back without their nolint comments.
export GOLANGCI_LINT_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tenure/lint$(CURDIR)

.PHONY: build demo test chaos race tools e2e bench-e2e lint generate check-generated dist image

build:
	@go build -o bin/tenure ./cmd/tenure

demo: build
	@bin/tenure simulate demo

test:
	go test ./...

# The engine and the scheduler model start no goroutine, and would only be slow here.
race:
	go test -race ./core/internal/dump ./core/internal/kube ./core/internal/policy ./core/internal/release ./internal/manifest ./plugins/internal/rego \
		./providers/external ./providers/internal/... ./providers/sim
	go test -race ./core/internal/simulator/chaos -run Seeds -seeds 4

# SEED is the first seed, and SEEDS how many: see docs/promises.md.
SEED ?= 1
SEEDS ?= 10000
chaos: build
	bin/tenure simulate --chaos --seed $(SEED) --seeds $(SEEDS)

tools:
	hack/tools

e2e: build
	TENURE_BIN=$(CURDIR)/bin/tenure hack/e2e

# BENCH holds the flags and subjects: see docs/performance.md.
BENCH ?= e2e/bench/tenure.yaml
bench-e2e: build
	go run ./e2e/bench $(BENCH)

lint:
	go vet -tags e2e ./...
	golangci-lint run ./...
	hack/check-rego
	hack/check-rust
	hack/check-api

generate:
	for script in hack/generate-*; do $$script || exit; done

check-generated:
	hack/check-generated

# PLATFORMS narrows what is built, and IMAGE is the repository to push to: see docs/installing.md.
DIST = dist
PLATFORMS =
IMAGE =
dist:
	@go run ./hack/pack -out "$(DIST)" -platforms "$(PLATFORMS)" archives

image:
	@go run ./hack/pack -out "$(DIST)" -platforms "$(PLATFORMS)" -push "$(IMAGE)" image
