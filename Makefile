VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LINT_VERSION := 2.12.2
LINT_PREFIX := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/irsad/lint-$(LINT_VERSION)
WITH_LAB := PATH="$$(scripts/lab-path)"

# The binary is static, and tests build with the same setting to share its cache.
export CGO_ENABLED := 0

.PHONY: build run demo test test-long lint

build:
	go build -ldflags '-s -w -X main.release=$(VERSION)' -o bin/irsad ./cmd/irsad

# KEY=path serves that key in place of a throwaway one; PORT defaults to 8443.
run: build
	@exec scripts/run-local bin/irsad

demo:
	@$(WITH_LAB) go run ./e2e/demo

# With no package list, go test shows what the lab had to leave out.
test:
	go test $$(go list ./... | grep -v '/e2e$$')
	$(WITH_LAB) && cd e2e && go test -timeout 15m

# Adds the race detector, the fault sweep, and more cases for each property.
test-long:
	CGO_ENABLED=1 go test -race $$(go list ./... | grep -v '/e2e$$')
	go test -count=1 ./internal/ledger -rapid.checks=20000
	$(WITH_LAB) && cd e2e && go test -timeout 40m -tags long

lint: $(LINT_PREFIX)/bin/golangci-lint
	go vet -tags long ./...
	$< run

$(LINT_PREFIX)/bin/golangci-lint:
	scripts/conda-install $(LINT_PREFIX) golangci-lint=$(LINT_VERSION)
