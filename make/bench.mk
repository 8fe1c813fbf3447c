# The programs that `amphibox bench` times. Its rules come before components.mk, so they spell out
# the name of libamphibox.

BENCH_SOURCE := harness/bench
BENCH_BUILD := $(BUILD)/bench
BENCH_FLAGS := -std=c11 -D_GNU_SOURCE -O2 -Wall -Wextra -Wshadow -Werror -iquote $(BENCH_SOURCE) \
	-Iinclude -iquote hypervisor-glue
BENCH_INPUTS := $(wildcard $(BENCH_SOURCE)/*.h) hypervisor-glue/signature.h make/bench.mk
BENCH_OPTIONS ?= --icount --json $(BUILD)/bench.json --plot $(BUILD)/bench.svg

$(BENCH_BUILD)/workloads: $(BENCH_SOURCE)/timing.c $(wildcard $(BENCH_SOURCE)/workloads/*) \
		$(BENCH_INPUTS)
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -static -s -Wl,--wrap=dlopen $(sort $(filter %.c,$^)) \
		-lbearssl -lsqlite3 -lz -lm -o $@

$(BENCH_BUILD)/observer: $(BENCH_SOURCE)/observer.c $(BENCH_INPUTS)
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -static -s $< -o $@

$(BENCH_BUILD)/caller: $(BENCH_SOURCE)/timing.c $(BENCH_SOURCE)/component/caller.c \
		include/amphibox/component.h $(BUILD)/lib/libamphibox.so $(BENCH_INPUTS)
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -s $(filter %.c,$^) -L$(BUILD)/lib -lamphibox \
		-Wl,-rpath,'$$ORIGIN/../lib' -o $@

$(BENCH_BUILD)/empty.so: $(BENCH_SOURCE)/component/empty.c make/bench.mk
	@mkdir -p $(@D)
	$(CC) $(BENCH_FLAGS) -fPIC -shared -s $< -o $@

.PHONY: bench tidy-bench

bench: all bench-packages
	$(BUILD)/bin/amphibox bench $(BENCH_OPTIONS)

tidy-bench:
	clang-tidy --quiet $(wildcard $(BENCH_SOURCE)/*.c $(BENCH_SOURCE)/*/*.c) -- $(BENCH_FLAGS)

BENCH_PRODUCTS := $(addprefix $(BENCH_BUILD)/,workloads observer caller empty.so)

PRODUCTS += $(BENCH_PRODUCTS)
TIDY_TARGETS += tidy-bench
