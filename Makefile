SOURCE_DATE_EPOCH ?= $(or $(shell git log -1 --format=%ct 2>/dev/null),0)
# A tag such as v1.2.3, or else a version that sorts below every release.
VERSION ?= $(or $(shell git describe --tags --exact-match 2>/dev/null),0.0.0-$(SOURCE_DATE_EPOCH))
DIST ?= dist
LINT_VERSION := 2.12.2
ACTIONLINT_PREFIX := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/irsad/actionlint
LINT_PREFIX := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/irsad/lint-$(LINT_VERSION)
UNITS := $$(go list ./... | grep -v '/e2e$$')
WITH_LAB := PATH="$$(scripts/lab-path)"

# The binary is static, and tests build with the same setting to share its cache.
export CGO_ENABLED := 0

.PHONY: build run demo test race cover test-long test-node soak fuzz bench lint manifests docs dist

build:
	go build -ldflags '-s -w -X main.release=$(VERSION)' -o bin/irsad ./cmd/irsad

# KEY=path serves that key in place of a throwaway one; PORT defaults to 8443.
run: build
	@exec scripts/run-local bin/irsad

demo:
	@PATH="$$(scripts/lab-path demo)" go run ./e2e/demo

# With no package list, go test shows what the lab had to leave out.
test:
	go test $(UNITS)
	$(WITH_LAB) && cd e2e && go test -timeout 15m

# What works concurrently, and the binary in the tests where it does most at once. RACE=. takes them all. It needs a C compiler.
RACE ?= ^Test(FleetFromLabelToDeletion|OneServerForAFleet|ReplicasShareLedger|HungIAM|CertificateFilesAreReloaded|MissedPodsAreFound|ACMEReplicas)
race:
	CGO_ENABLED=1 go test -race $(addprefix ./internal/,daemon fleet follow kube/client loop pod/webhook reconcile serve store/...) ./publisher/https
	CGO_ENABLED=1 go test -race ./internal/model -histories=20
	$(WITH_LAB) && cd e2e && E2E_RACE=1 go test -timeout 60m -run '$(RACE)'

# What make test runs of the product's statements, in the unit tests and in the binary.
cover:
	$(WITH_LAB) scripts/cover bin/cover

# Adds the fault sweeps, the control-plane rolls, the release files, OpenTofu, and more cases for each property.
test-long:
	CGO_ENABLED=1 go test -race $(UNITS)
	go test -count=1 ./internal/ledger -rapid.checks=20000
	go test -count=1 -timeout 60m -tags long ./internal/model -histories=5000
	PATH="$$(scripts/lab-path long)" && cd e2e && go test -timeout 90m -tags long -parallel 4

# The package, the image and the chart on a node in a virtual machine. It needs root. NODE=Service runs only the tests of that name.
test-node:
	PATH="$$(scripts/lab-path node)" && cd e2e/node && go test -v -timeout 90m -tags node -run '$(NODE)'

soak:
	go test -count=1 -timeout 0 ./internal/model -run '^TestModel$$' -histories=100000

# FUZZTIME is for each target. FUZZ=PEM runs only those of that name.
fuzz:
	@scripts/fuzz '$(or $(FUZZTIME),15s)' '$(FUZZ)' $(FUZZFLAGS)

# BENCH=Webhook runs only those of that name. It ends with the table for docs/development/performance.md.
bench:
	@mkdir -p bin && printf '| Work | Result | Target |\n|---|---|---|\n' >bin/bench.md
	PATH="$$(scripts/lab-path bench)" && cd e2e && go test -timeout 30m -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 11x -table ../bin/bench.md
	@cat bin/bench.md

lint: $(LINT_PREFIX)/bin/golangci-lint $(ACTIONLINT_PREFIX)/bin/actionlint
	$(ACTIONLINT_PREFIX)/bin/actionlint -shellcheck= -pyflakes= .github/workflows/*.yml
	go vet -tags long,node ./...
	go vet -tags manpages ./cmd/irsad
	$< run
	cd tools && go vet ./... && $< run

$(LINT_PREFIX)/bin/golangci-lint:
	scripts/conda-install $(LINT_PREFIX) golangci-lint=$(LINT_VERSION)

$(ACTIONLINT_PREFIX)/bin/actionlint:
	scripts/conda-install $(ACTIONLINT_PREFIX) actionlint

# Run this after a change to the chart or the admission policy.
manifests:
	$(WITH_LAB) scripts/manifests deploy

# Run this after a change to a command, flag or metric. The packages share one page, so they take turns.
docs:
	go test -p 1 ./cmd/irsad ./internal/config ./internal/report ./internal/pod/webhook ./internal/testsurface -run '^Test(Reference|Pinned)' -update

# PLATFORM=linux/amd64 builds for that one alone.
dist:
	cd tools && go run ./dist -source .. -out '$(abspath $(DIST))' -version '$(VERSION)' -epoch '$(SOURCE_DATE_EPOCH)' -platform '$(PLATFORM)'
