# The entry points. Each part has its rules in make/*.mk and adds to these lists:
#   PRODUCTS           what `make` builds
#   TEST_PRODUCTS      what the tests need besides
#   TIDY_TARGETS       clang-tidy runs, part of `make lint`
#   TEST_TARGETS       further steps of `make test`
#   TEST_FULL_TARGETS  further steps of `make test-full`

BUILD ?= build

PRODUCTS :=
TEST_PRODUCTS :=
TIDY_TARGETS :=
TEST_TARGETS :=
TEST_FULL_TARGETS :=

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:

# The kernel comes first, as other parts name its files in their rules.
include make/kernel.mk
include $(filter-out make/kernel.mk,$(sort $(wildcard make/*.mk)))

.PHONY: all products test-products tidy clean

all: products

products: $(PRODUCTS)

test-products: $(PRODUCTS) $(TEST_PRODUCTS)

tidy: $(TIDY_TARGETS)

clean:
	rm -rf $(BUILD)
