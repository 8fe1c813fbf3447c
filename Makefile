# The entry points. Each part has its rules in make/*.mk and adds to these lists:
#   PRODUCTS           what `make` builds
#   TEST_PRODUCTS      what the tests need besides
#   TIDY_TARGETS       clang-tidy runs, part of `make lint`
#   TEST_TARGETS       further steps of `make test`
#   TEST_FULL_TARGETS  further steps of `make test-full`
#   CLEAN_TARGETS      whatever removes outputs that lie outside $(BUILD)

BUILD ?= build
JOBS ?= $(shell nproc)

PRODUCTS :=
TEST_PRODUCTS :=
TIDY_TARGETS :=
TEST_TARGETS :=
TEST_FULL_TARGETS :=
CLEAN_TARGETS :=

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:

# The kernel comes first, as other parts name its files in their rules.
include make/kernel.mk
include $(filter-out make/kernel.mk,$(sort $(wildcard make/*.mk)))

# Packages must be there before any rule runs, so an entry point installs and then calls make again.
AGAIN := --no-print-directory
IN_PARALLEL = $(AGAIN) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS)) --output-sync=target

.PHONY: all demo lint test test-full clean products test-products

all: build-packages
	@$(MAKE) $(IN_PARALLEL) products

demo: all
	@examples/demo.sh $(BUILD)/bin/amphibox

lint: lint-packages
	@$(MAKE) $(IN_PARALLEL) lint-python lint-format tidy

test: test-packages
	@$(MAKE) $(IN_PARALLEL) test-products
	@$(MAKE) $(AGAIN) lint
	@$(MAKE) $(AGAIN) proofs
	@$(MAKE) $(AGAIN) -j1 check-generated $(TEST_TARGETS) pytest

test-full: test
	@$(MAKE) $(AGAIN) -j1 $(TEST_FULL_TARGETS)

clean: $(CLEAN_TARGETS)
	rm -rf $(BUILD)

products: $(PRODUCTS)
	@:

test-products: $(PRODUCTS) $(TEST_PRODUCTS)
	@:

.PHONY: tidy
tidy: $(TIDY_TARGETS)
