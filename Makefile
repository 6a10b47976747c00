# Every target sets up what it needs, in .venv, .tools and build. Go, a C compiler and Python 3.10+ must be there.

PYTHON ?= python3
TAGS ?=
SOAK ?= 20
FUZZTIME ?= 10s
ARCHITECTURES ?= x86_64 aarch64
TAGS_OF_WHEELS ?=
RACE ?= ./engine/...
FLOORS ?= oldest newest large
GOLANGCI_VERSION := v2.15.0

# With these, the library, the tests, the linter and `pip install` all share one compilation of each package.
export GOFLAGS ?= -trimpath -buildmode=pie
# capi/zstd.go needs the last flag. Every target has it, or all that imports net would be compiled twice.
export CGO_CFLAGS := -O2 -g -DHUF_DISABLE_FAST_DECODE
GO_TAGS := -tags=disable_grpc_modules,$(TAGS)
LIBRARY := python/lance_go/liblance_go.so
GOLANGCI := .tools/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
# The packages that have tests of the cloud stores.
CLOUD_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build !nocloud' ./engine)))
BIN := .venv/bin
PYTEST_WORKERS := --numprocesses=auto --maxprocesses=4 --dist=loadfile
# Packages are compiled as they are imported, which must happen only once.
unexport PYTHONDONTWRITEBYTECODE
export PYTHONPATH := $(CURDIR)/python

.PHONY: lib wheels demo test test-all test-go test-python test-heavy test-race test-connectors test-installs
.PHONY: test-floors test-arm64 vet-macos fuzz lint bench generate reference soak clean

lib:
	CGO_ENABLED=1 go build $(GO_TAGS) -buildmode=c-shared -buildvcs=false -o $(LIBRARY) ./capi
	@rm -f $(LIBRARY:.so=.h)

wheels: build/packaging/ready
	LANCE_GO_TAGS=$(TAGS_OF_WHEELS) build/packaging/bin/python tools/wheels.py $(ARCHITECTURES)

# The demo has its own copy of the package. That leaves out the clouds' large libraries, unless URI may need them.
demo:
	@rm -rf build/demo && mkdir -p build/demo && cp -R python/lance_go build/demo
	@$(MAKE) --no-print-directory -j2 .venv/has-run lib LIBRARY=build/demo/lance_go/liblance_go.so $(if $(findstring ://,$(value URI)),,TAGS=nocloud)
	PYTHONPATH=build/demo $(BIN)/python examples/demo.py $(if $(URI),"$$URI")

test:
	@$(MAKE) --no-print-directory -j2 .venv/has-test lib
	@$(MAKE) --no-print-directory -o lib test-go test-python
	@echo "Left out: the cloud stores, PyTorch, Ray, Hugging Face, Daft and LanceDB, the race detector, the wheels,"
	@echo "arm64, macOS, and other versions of Python and its packages. \`make test-all\` runs those too."

test-all: test test-heavy test-race test-connectors test-installs test-floors test-arm64 vet-macos

# `make lint` runs vet.
test-go:
	go test -vet=off -tags=nocloud ./...

test-python: lib .venv/has-test
	$(BIN)/pytest $(PYTEST_WORKERS) -m "not heavy" --ignore=tests/test_torch.py $(PYTEST)

# What needs the object stores' servers, PyTorch, Ray or Hugging Face. The servers need micromamba and npm.
test-heavy: lib .venv/has-test .venv/has-integrations
	.ci/servers install
	.ci/servers run go test -vet=off $(GO_TAGS) $(CLOUD_PACKAGES)
	.ci/servers run $(BIN)/pytest -m heavy $(PYTEST)

test-race:
	CGO_ENABLED=1 go test -race -buildmode=default -tags=nocloud $(RACE)

fuzz:
	.ci/fuzz $(FUZZTIME)

# Daft needs an older pyarrow, so it gets an environment of its own. That has no pylance, which both connectors ask for.
test-connectors: lib
	$(PYTHON) -m venv build/connectors
	build/connectors/bin/pip install --quiet --no-compile pytest daft lancedb "ray[data]" lance-namespace more-itertools wcwidth
	build/connectors/bin/pip install --quiet --no-compile --no-deps daft-lance lance-ray
	build/connectors/bin/pytest tests/connector_checks.py

test-installs: wheels
	PYTHON=$(PYTHON) .ci/installs

test-floors: wheels
	$(foreach name,$(FLOORS),.ci/floors $(name) &&) true

test-arm64: wheels lib .venv/has-run
	.ci/arm64

# Vet needs the packages compiled, but not optimised.
vet-macos: build/packaging/ready
	.ci/cross macos go vet -gcflags='all=-N -l -dwarf=false' -tags=nocloud ./capi ./engine/...

lint: $(GOLANGCI) .venv/has-lint
	$(GOLANGCI) run --build-tags=disable_grpc_modules ./...
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# BENCH chooses workloads and options. A full run also draws the chart of the docs.
bench: lib .venv/has-bench
	@mkdir -p build
	bash -o pipefail -c '$(BIN)/python benchmarks/compare.py $(BENCH) | tee build/bench.txt'
	$(if $(BENCH),,$(BIN)/python benchmarks/chart.py build/bench.txt docs/speed.svg)

generate:
	cd tools && go generate ./...

reference: .venv/has-test
	$(BIN)/python tools/reference/generate.py

soak:
	LANCE_GO_SOAK=$(SOAK) GOFLAGS="$$GOFLAGS -count=1 -timeout=0" $(MAKE) test test-heavy test-race

clean:
	rm -rf .venv .tools build dist $(LIBRARY)

.venv/ready:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	@touch $@

# Installs one of the dependency groups in pyproject.toml.
.venv/has-%: pyproject.toml | .venv/ready
	$(BIN)/pip install --quiet --no-compile --group $*
	@touch $@

build/packaging/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet "pip>=25.1"
	$(@D)/bin/pip install --quiet --no-compile --group packaging
	@touch $@

$(GOLANGCI):
	GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
