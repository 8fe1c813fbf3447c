# The entry points. Each part has its rules in make/*.mk and adds to these lists:
#   PRODUCTS           what `make` builds
#   EXAMPLE_PRODUCTS   what `make examples` builds besides
#   TEST_PRODUCTS      what the tests need besides
#   TIDY_TARGETS       clang-tidy runs, part of `make lint`
#   TEST_TARGETS       further steps of `make test`
#   TEST_FULL_TARGETS  further steps of `make test-full`
#   CLEAN_TARGETS      whatever removes outputs that lie outside $(BUILD)

BUILD ?= build
JOBS ?= $(shell nproc)

PRODUCTS :=
EXAMPLE_PRODUCTS :=
TEST_PRODUCTS :=
TIDY_TARGETS :=
TEST_TARGETS :=
TEST_FULL_TARGETS :=
CLEAN_TARGETS :=

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:

# These come first, as other parts name their files or use their macros in rules.
FOUNDATIONS := make/compilers.mk make/kernel.mk make/hypervisor.mk make/model.mk make/runtime.mk
include $(FOUNDATIONS)
include $(filter-out $(FOUNDATIONS),$(sort $(wildcard make/*.mk)))

# Packages must be there before any rule runs, so an entry point installs and then calls make again.
# VERBOSE=1 shows the commands.
AGAIN := --no-print-directory
IN_PARALLEL = $(AGAIN) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS)) --output-sync=target \
	$(if $(VERBOSE),,--silent)

.PHONY: all demo lint test checks-beside-pytest test-full build-tests clean products test-products
.PHONY: examples example-products

all: build-packages
	@echo 'Building $(BUILD)/bin/amphibox'
	@$(MAKE) $(IN_PARALLEL) products

demo: all
	@examples/demo.sh $(BUILD)/bin/amphibox

examples: example-packages
	@echo 'Building $(BUILD)/examples'
	@$(MAKE) $(IN_PARALLEL) example-products

lint: lint-packages
	@echo 'Linting'
	@$(MAKE) $(IN_PARALLEL) lint-python lint-format tidy

# pytest keeps about one core busy, so the other checks run beside it.
test: build-tests
	@$(MAKE) $(AGAIN) -j2 checks-beside-pytest pytest-as-built

checks-beside-pytest:
	@$(MAKE) $(AGAIN) -j1 lint proofs check-generated $(TEST_TARGETS) > $(BUILD)/checks.log 2>&1; \
		status=$$?; echo; cat $(BUILD)/checks.log; exit $$status

test-full: test
	@$(MAKE) $(AGAIN) -j1 $(TEST_FULL_TARGETS)

build-tests: test-packages
	@echo 'Building Amphibox and what its tests need'
	@$(MAKE) $(IN_PARALLEL) test-products

clean: $(CLEAN_TARGETS)
	rm -rf $(BUILD)

products: $(PRODUCTS)
	@:

example-products: $(PRODUCTS) $(EXAMPLE_PRODUCTS)
	@:

test-products: $(PRODUCTS) $(EXAMPLE_PRODUCTS) $(TEST_PRODUCTS)
	@:

.PHONY: tidy
tidy: $(TIDY_TARGETS)
