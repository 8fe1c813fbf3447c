# The service runtime, the launcher, and the programs that test them.

RUNTIME_BUILD := $(BUILD)/runtime
RUNTIME_SHARED := $(wildcard runtime/common/*.c) extracted/c/syscall_table.c extracted/c/routes.c
SECURE_SOURCES := $(wildcard runtime/secure/*.c)

# The back end for KVM follows the monitor's stores by its trace.
RUNTIME_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iruntime -Iextracted/c -DMONITOR_TRACING
RUNTIME_BUILD_FLAGS := -g -Wall -Wextra -Wshadow -Werror -MMD -MP -ffile-prefix-map=$(CURDIR)=.

# gcc records $PWD, which may reach this folder through a link and so escape the prefix map.
export PWD := $(CURDIR)

# $(call runtime-objects,PART,SOURCES)
runtime-objects = $(patsubst %,$(RUNTIME_BUILD)/$1/%.o,$(2:extracted/%=extracted/%$(COMPILER_MARK)))
RUNTIME_COMPCERT_FLAGS = $(filter-out -std=%,$(RUNTIME_FLAGS)) -MMD -MP -MF $(@:.o=.d) -MT $@

# The runtime takes types and constants from the C library's headers, and no code. It leaves the
# vector registers to the program. It is built small, as the hypervisor hashes whole frames and a
# program of nearly 2 MiB can then share the first one.
SANDBOX_FLAGS := $(RUNTIME_FLAGS) -DAMPHIBOX_SANDBOX -U_FORTIFY_SOURCE -ffreestanding
SANDBOX_BUILD_FLAGS := $(RUNTIME_BUILD_FLAGS) -O2 -mcmodel=kernel -mno-red-zone \
	-mgeneral-regs-only -fno-pie -fno-stack-protector -fcf-protection=none \
	-fno-asynchronous-unwind-tables -fno-strict-aliasing -fno-tree-loop-distribute-patterns \
	-Wstack-usage=32768
SANDBOX_SOURCES := $(sort $(shell find runtime/sandbox -name '*.[cS]') $(RUNTIME_SHARED) \
	$(SECURE_SOURCES) extracted/c/marshal_caller.c extracted/c/marshal_callee.c)
SANDBOX_OBJECTS := $(call runtime-objects,sandbox,$(SANDBOX_SOURCES))

LAUNCHER_BUILD_FLAGS := $(RUNTIME_BUILD_FLAGS) -O2 -fPIE -fstack-protector-strong \
	-D_FORTIFY_SOURCE=2 -fno-strict-aliasing
BACKEND_SOURCES := $(sort $(shell find runtime/linux-side -name '*.c')) extracted/c/monitor.c
LAUNCHER_SOURCES := $(sort $(shell find runtime/launcher -name '*.c') $(RUNTIME_SHARED)) \
	$(BACKEND_SOURCES) \
	runtime/secure/refusals.c extracted/c/marshal_callee.c extracted/c/trace_table.c
LAUNCHER_OBJECTS := $(call runtime-objects,launcher,$(LAUNCHER_SOURCES))

# Each call passes over its six arguments several times.
$(RUNTIME_BUILD)/%/marshal_caller.c.o $(RUNTIME_BUILD)/%/marshal_callee.c.o: TUNING_FLAGS := -O3

$(RUNTIME_BUILD)/sandbox/%.o: % make/runtime.mk
	@mkdir -p $(@D)
	$(CC) $(SANDBOX_FLAGS) $(SANDBOX_BUILD_FLAGS) $(TUNING_FLAGS) -c $< -o $@

$(RUNTIME_BUILD)/sandbox/%.compcert.o: % make/runtime.mk $(COMPCERT_INPUTS)
	$(COMPCERT) $(RUNTIME_COMPCERT_FLAGS) -DAMPHIBOX_SANDBOX -fno-pie

$(RUNTIME_BUILD)/runtime.ld: runtime/sandbox/runtime.ld runtime/sandbox/layout.h \
		extracted/c/hypercalls.h
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_FLAGS) -E -P -x assembler-with-cpp $< -o $@

$(RUNTIME_BUILD)/runtime.elf: $(RUNTIME_BUILD)/runtime.ld $(SANDBOX_OBJECTS) $(COMPILER_STAMP)
	$(LD) -T $< $(filter %.o,$^) "$$($(CC) -print-file-name=libbearssl.a)" -o $@ \
		--trace --trace > $@.inputs

$(BUILD)/runtime.bin: $(RUNTIME_BUILD)/runtime.elf
	objcopy -O binary $< $@

$(RUNTIME_BUILD)/launcher/%.o: % make/runtime.mk
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_FLAGS) $(LAUNCHER_BUILD_FLAGS) $(TUNING_FLAGS) -c $< -o $@

$(RUNTIME_BUILD)/launcher/%.compcert.o: % make/runtime.mk $(COMPCERT_INPUTS)
	$(COMPCERT) $(RUNTIME_COMPCERT_FLAGS) -fpie

$(BUILD)/amphibox-launcher: $(LAUNCHER_OBJECTS) $(COMPILER_STAMP)
	$(CC) -static-pie -Wl,-z,relro,-z,now $(filter %.o,$^) -lbearssl -o $@ \
		-Wl,--trace,--trace > $@.inputs

-include $(SANDBOX_OBJECTS:.o=.d) $(LAUNCHER_OBJECTS:.o=.d)

PRODUCTS += $(BUILD)/runtime.bin $(BUILD)/amphibox-launcher

RUNTIME_TEST_SOURCE := harness/tests/programs/runtime
RUNTIME_TEST_BUILD := $(BUILD)/tests/runtime
RUNTIME_TEST_PROGRAMS := $(filter-out dynamic linked plugin,\
	$(basename $(notdir $(wildcard $(RUNTIME_TEST_SOURCE)/*.c))))
RUNTIME_TEST_FLAGS := $(RUNTIME_FLAGS) -O1 -Wall -Wextra -Werror

$(RUNTIME_TEST_PROGRAMS:%=$(RUNTIME_TEST_BUILD)/%): $(RUNTIME_TEST_BUILD)/%: \
		$(RUNTIME_TEST_SOURCE)/%.c $(wildcard $(RUNTIME_TEST_SOURCE)/*.h)
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_TEST_FLAGS) -static -s $< -o $@

$(RUNTIME_TEST_BUILD)/memory-pie: $(RUNTIME_TEST_SOURCE)/memory.c \
		$(wildcard $(RUNTIME_TEST_SOURCE)/*.h)
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_TEST_FLAGS) -fPIE -static-pie -s $< -o $@

$(RUNTIME_TEST_BUILD)/dynamic: $(RUNTIME_TEST_SOURCE)/dynamic.c $(RUNTIME_TEST_SOURCE)/check.h
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_TEST_FLAGS) -s $< -o $@

# It needs no C library, so that glibc and musl can both load it.
$(RUNTIME_TEST_BUILD)/libplugin.so: $(RUNTIME_TEST_SOURCE)/plugin.c
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_TEST_FLAGS) -fPIC -shared -nostdlib -s $< -o $@

$(RUNTIME_TEST_BUILD)/linked $(RUNTIME_TEST_BUILD)/linked-musl: $(RUNTIME_TEST_SOURCE)/linked.c \
		$(RUNTIME_TEST_BUILD)/libplugin.so
	$(if $(filter %-musl,$@),musl-gcc,$(CC)) $(RUNTIME_TEST_FLAGS) -s $< -L$(@D) -lplugin \
		-Wl,-rpath,'$$ORIGIN' -o $@

TEST_PRODUCTS += $(addprefix $(RUNTIME_TEST_BUILD)/,$(RUNTIME_TEST_PROGRAMS) memory-pie \
	dynamic linked linked-musl)

# The tests of threads, processes, memory and signals, and Debian's programs, again with two vCPUs.
# Those on Linux's terminal start a launcher with one, and the others that are left out take long.
TWO_CPU_TESTS := harness/tests/components/test_components.py \
	$(patsubst %,harness/tests/runtime/test_%.py,vcpus processes memory signals calls debian) \
	$(patsubst %,harness/tests/boundary/test_%.py,waiting racing_requests)
NOT_WITH_TWO_CPUS := terminal_of_linux or one_job or from_cold or reused_ids or 256M or at_once

.PHONY: test-two-cpus
test-two-cpus: build-tests
	$(PYTEST) --cpus=2 -k 'not ($(NOT_WITH_TWO_CPUS))' $(TWO_CPU_TESTS)

TEST_FULL_TARGETS += test-two-cpus

# One run for each file: they can go side by side, and clang-tidy 14 takes a va_list for
# uninitialised in any file but the first that it is given.
TIDY_SANDBOX := $(addprefix tidy/,$(filter runtime/sandbox/%.c,$(SANDBOX_SOURCES)))
TIDY_HOSTED := $(addprefix tidy/,$(filter runtime/%,$(LAUNCHER_SOURCES)) \
	$(wildcard $(RUNTIME_TEST_SOURCE)/*.c))

.PHONY: $(TIDY_SANDBOX) $(TIDY_HOSTED)

$(TIDY_SANDBOX): tidy/%:
	clang-tidy --quiet $* -- $(SANDBOX_FLAGS) -fno-caret-diagnostics

$(TIDY_HOSTED): tidy/%:
	clang-tidy --quiet $* -- $(RUNTIME_FLAGS) -fno-caret-diagnostics

TIDY_TARGETS += $(TIDY_SANDBOX) $(TIDY_HOSTED)
