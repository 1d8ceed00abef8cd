# Needs only Go and make. It keeps to what macOS's GNU Make 3.81 understands.

.DEFAULT_GOAL := build
.PHONY: build demo test unit examples scenarios cloud cloud-bench programs torture torture-slice compare sabotage parity neighbours operator bench extremes soak fuzz lint vet api api-baseline help clean

# One configuration for every target, so that they share Go's build cache. The target vet does the vetting.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath -vet=off,$(shell go env GOFLAGS 2>/dev/null)) -trimpath -vet=off
export GOWORK := off
# Otherwise each package's tests sleep for a second as they exit under the race detector.
export GORACE ?= atexit_sleep_ms=0

MODULES ?= $(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path './.*' -not -path './dist/*' -not -path '*/testdata/*' | sort))
# Scenarios mostly wait, so JOBS suites run at once, each with PARALLEL scenarios. A scenario's own cluster takes about 400 MB.
JOBS ?= 3
PARALLEL ?= 8
FUZZTIME ?= 15s
LINT_VERSION := 2.12.2
GOLANGCI_LINT ?= bin/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF ?= bin/apidiff-$(APIDIFF_VERSION)/apidiff
# The packages whose API is promised. Each has a baseline in api/, named after its last element.
PROMISED := github.com/minikcm/minikcm $(addprefix github.com/minikcm/minikcm/,cmd/app loop loop/meta loop/kinds loop/looptest)

# The value is taken as typed, so that a pattern may end in a dollar sign.
only = $(if $(value RUN),-run '$(value RUN)')
unexport RUN
race = $(shell echo 'int main(void) { return 0; }' | $$(go env CC) -x c -o /dev/null - 2>/dev/null && echo -race)
# The longest suites come first, so that they do not run alone at the end.
suites = $(addprefix ./scenarios/,$(or $(SUITE),process takeover nodes ...))
run_scenarios = go -C test test -count=1 -p $(JOBS) -parallel $(PARALLEL) -timeout 30m $(only) $(short) $(ARGS) $(suites)

# Runs a command in each of some modules, and fails at the end if it failed in any.
in_modules = failed=; for module in $(1); do echo "== $@ $$module"; (cd "$$module" && $(2)) || failed=1; done; test -z "$$failed"

build: ## Build bin/minikcm, and its companion bin/minikcm-typecheck
	go build -trimpath -ldflags "-s -w" -o bin/minikcm ./cmd/minikcm
	go -C cmd/minikcm-typecheck build -trimpath -ldflags "-s -w" -o ../../bin/minikcm-typecheck .

demo: build ## Tour a real local cluster that minikcm runs, then try it yourself
	go -C test build -o ../bin/demo ./demo
	@cd test && exec ../bin/demo $(ARGS)

test: ## Run the unit tests, the examples, all but the slow scenarios of the manager and the cloud, and a slice of the torture (SUITE=jobs, RUN=pattern, ARGS=-v)
	@$(if $(SUITE),true,$(MAKE) --no-print-directory unit)
	@$(MAKE) --no-print-directory --keep-going -j 2 short=-short scenarios $(if $(SUITE),,cloud examples $(if $(value RUN),,torture-slice))

# The harness, the cloud and the companion are left out of the race detector, for which they would compile all of client-go once more.
unit: ## Run the unit tests, with the race detector if there is a C compiler (RUN=pattern)
	@$(if $(race),true,echo "No C compiler was found, so the race detector is left out.")
	@$(call in_modules,$(filter-out ./test% ./cloud ./cmd/minikcm-typecheck ./examples%,$(MODULES)),$(if $(race),CGO_ENABLED=1 go test -race,go test) $(only) $(ARGS) ./...)
	@$(call in_modules,$(filter ./test ./cloud ./cmd/minikcm-typecheck,$(MODULES)),go test $(only) $(ARGS) $$(go list ./... | grep -v -e /scenarios/ -e '/torture$$' -e '/neighbours$$' -e '/operator$$' -e '/release$$'))

# Installs etcd and the Kubernetes programs on first use.
programs:
	@go -C test run ./setup >/dev/null

examples: programs ## Run the examples' tests, on a real API server (RUN, ARGS)
	@KUBEBUILDER_ASSETS=$$(go -C test run ./setup) && export KUBEBUILDER_ASSETS && \
		{ $(call in_modules,$(filter ./examples%,$(MODULES)),go test -count=1 -timeout 30m $(only) $(ARGS) ./...); }

scenarios: build programs ## Run every scenario, the slow ones too, on a real API server (SUITE, RUN, ARGS, KUBERNETES=1.37, STORE=kine)
	@go -C test run ./setup -describe
	@echo "The suites take a few minutes, and report in order. ARGS=-v shows every scenario."
	$(run_scenarios)

cloud: programs ## Run the cloud loops' scenarios, the slow ones too (RUN, ARGS, MANAGER=upstream)
	go -C test/cloud test -count=1 -parallel $(PARALLEL) -timeout 45m $(only) $(short) $(ARGS) ./...

cloud-bench: programs ## Measure the cloud loops beside upstream's host (ARGS="-nodes 100 -balancers 20")
	go -C test/cloud build -o ../../bin/cloud-bench ./bench
	@cd test/cloud && exec ../../bin/cloud-bench $(ARGS)

torture: build programs ## Try hard to break the manager (SEED=1 replays a run; RUN, ARGS)
	cd test/torture && go test -v -count=1 -parallel 5 -timeout 45m $(only) $(ARGS) -seed $(or $(SEED),0)

torture-slice: build programs
	go -C test/torture test -count=1 -short -parallel 5 -run 'EveryWrite|StaleViews|Failover|UnlistableKind' -seed 1

compare: build programs ## Compare minikcm with upstream on random sequences (ARGS="-duration 1h", ARGS="-replay file", SEED, RUN)
	cd test/torture && go test -v -count=1 -timeout 0 -run 'TestCompareWithUpstream/steady/$(value RUN)' $(ARGS) -seed $(or $(SEED),0)

sabotage: build programs ## Take out one safeguard at a time, and see the torture notice (ARGS=name)
	go -C test run ./torture/sabotage $(ARGS)

parity: programs ## Run the scenarios on upstream's kube-controller-manager (SUITE, RUN, ARGS)
	MANAGER=upstream $(run_scenarios)

# The time-out leaves room for the first run, which builds the neighbours.
neighbours: build programs ## Run beside real CSI sidecars, metrics-server and the node problem detector (RUN, ARGS, MANAGER=upstream)
	go -C test/neighbours test -count=1 -parallel $(PARALLEL) -timeout 90m $(only) $(ARGS)

operator: build programs ## Run a real operator, JobSet, on the simulation (RUN, ARGS)
	go -C test/operator test -count=1 -timeout 90m $(only) $(ARGS)

bench: build ## Measure minikcm beside upstream (ARGS="-pods 1000 -steps footprint")
	go -C test build -o ../bin/bench ./bench
	@cd test && exec ../bin/bench $(ARGS)

extremes: build ## Give minikcm the largest jobs, under caps on memory and time (RUN, ARGS="-scale 0.1")
	go -C test build -o ../bin/extremes ./extremes
	@cd test && exec ../bin/extremes $(if $(value RUN),-test.run '$(value RUN)') $(ARGS)

soak: build ## Churn for an hour, and fail if anything in minikcm keeps growing (ARGS="-duration 20m")
	go -C test build -o ../bin/soak ./soak
	@cd test && exec ../bin/soak $(ARGS)

# go test fuzzes one function at a time.
fuzz: ## Run each fuzzer in turn (FUZZTIME=15s, RUN, ARGS)
	@failed=; for found in $$(grep -rE --include='*_test.go' '^func Fuzz' . | sed 's|/[^/]*:func \([A-Za-z0-9_]*\).*|:\1|' | grep -E '$(or $(value RUN),.)' | sort); do \
		echo "== fuzz $$found"; \
		go -C "$${found%:*}" test -run '^$$' -fuzz "^$${found#*:}\$$" -fuzztime $(FUZZTIME) $(ARGS) || failed=1; \
	done; test -z "$$failed"

lint: $(GOLANGCI_LINT) ## Run golangci-lint on every module
	@$(call in_modules,$(MODULES),'$(abspath $(GOLANGCI_LINT))' run --config '$(CURDIR)/.golangci.yml' ./...)

# Compiling it takes minutes, so conda-forge's build comes first.
$(GOLANGCI_LINT):
	command -v micromamba >/dev/null && \
		micromamba create --yes --quiet --prefix '$(abspath $(@D)/..)' --override-channels --channel conda-forge golangci-lint=$(LINT_VERSION) || \
		GOBIN='$(abspath $(@D))' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

vet: ## Run go vet on every module (GOOS=darwin GOARCH=arm64 for another platform)
	@$(call in_modules,$(MODULES),go vet ./...)

# apidiff succeeds whatever it finds, so its output is the verdict.
api: $(APIDIFF) ## Fail on an incompatible change to the promised packages
	@for package in $(PROMISED); do \
		gzip -dc "api/$${package##*/}.gz" >bin/api-baseline && changes=$$($(APIDIFF) -incompatible bin/api-baseline "$$package") || exit 1; \
		test -z "$$changes" || { printf '%s:\n%s\nIf that is meant, run make api-baseline.\n' "$$package" "$$changes"; exit 1; }; \
	done

api-baseline: $(APIDIFF) ## Accept the present API as the baseline
	@for package in $(PROMISED); do \
		$(APIDIFF) -w bin/api-baseline "$$package" && gzip -9n <bin/api-baseline >"api/$${package##*/}.gz" || exit 1; \
	done

$(APIDIFF):
	GOBIN='$(abspath $(@D))' go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

clean: ## Remove what was built
	rm -rf bin dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z][a-z0-9-]*:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

-include packaging/packaging.mk
