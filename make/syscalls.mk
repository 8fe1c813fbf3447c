# What the tests of the boundary need. It comes after model.mk and runtime.mk, and uses both.

BOUNDARY_SOURCE := harness/tests/programs/boundary
BOUNDARY_BUILD := $(BUILD)/tests/boundary
BOUNDARY_HEADERS := $(wildcard $(BOUNDARY_SOURCE)/*.h runtime/common/*.h extracted/c/*.h)
BOUNDARY_DEFINITIONS := numbered_forms right_bit request_allowed reply_allowed reply_capacity \
	largest_result output

.PHONY: boundary-definitions boundary-products test-boundary tidy-boundary

# Two runs of Coq's make must not compile the same file at once.
boundary-definitions: coq-makefile | model-definitions
	@$(COQ_MAKE) extracted/Model/Boundary.vo

extracted/Model/Boundary.vo: boundary-definitions ;

$(BOUNDARY_BUILD)/model: extracted/Model/Boundary.vo extracted/Model/boundary_main.ml
	@rm -rf $@-build && mkdir -p $@-build && cp extracted/Model/boundary_main.ml $@-build
	@cd $@-build && \
		$(call extract,Amphibox.Extracted.Model.Boundary,$(BOUNDARY_DEFINITIONS),boundary.ml)
	cd $@-build && $(OCAMLOPT) -w -a -c boundary.mli boundary.ml
	cd $@-build && $(OCAMLOPT) -warn-error +a -linkpkg boundary.cmx boundary_main.ml \
		-o $(abspath $@)

$(BOUNDARY_BUILD)/host_marshaler.so: $(BOUNDARY_SOURCE)/host_marshaler.c \
		$(addprefix extracted/c/,marshal_caller.c marshal_callee.c syscall_table.c) \
		$(BOUNDARY_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_TEST_FLAGS) -O2 -fPIC -shared $(filter %.c,$^) -o $@

$(BOUNDARY_BUILD)/steps $(BOUNDARY_BUILD)/flushing: $(BOUNDARY_BUILD)/%: $(BOUNDARY_SOURCE)/%.c \
		$(BOUNDARY_HEADERS) $(wildcard $(RUNTIME_TEST_SOURCE)/*.h)
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_TEST_FLAGS) -static -s $< -o $@

BOUNDARY_PROBES := probe flush_probe
PROBE_OBJECTS := $(RUNTIME_BUILD)/sandbox/$(BOUNDARY_SOURCE)

$(BOUNDARY_BUILD)/probe.bin: WRAPPED := call_getpriority
$(BOUNDARY_BUILD)/flush_probe.bin: WRAPPED := call_getpriority cpus_flush page_free

$(BOUNDARY_PROBES:%=$(BOUNDARY_BUILD)/%.bin): $(BOUNDARY_BUILD)/%.bin: \
		$(RUNTIME_BUILD)/runtime.ld $(SANDBOX_OBJECTS) $(PROBE_OBJECTS)/%.c.o
	@mkdir -p $(@D)
	$(LD) $(WRAPPED:%=--wrap=%) -T $^ "$$($(CC) -print-file-name=libbearssl.a)" -o $@.elf
	objcopy -O binary $@.elf $@

-include $(BOUNDARY_PROBES:%=$(PROBE_OBJECTS)/%.c.d)

$(BOUNDARY_BUILD)/lying_launcher: WRAPPED := device_control
$(BOUNDARY_BUILD)/greedy_launcher: WRAPPED := confine broker_start
$(BOUNDARY_BUILD)/faulty_launcher: WRAPPED := confine call_perform turn_take

$(BOUNDARY_BUILD)/%_launcher: $(BOUNDARY_SOURCE)/%_launcher.c $(LAUNCHER_OBJECTS) \
		$(BOUNDARY_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_TEST_FLAGS) -fPIE -static-pie -s $(WRAPPED:%=-Wl,--wrap=%) \
		$(filter-out %.h,$^) -lbearssl -o $@

$(BOUNDARY_BUILD)/requester.bin $(BOUNDARY_BUILD)/racer.bin: $(BOUNDARY_BUILD)/%.bin: \
		$(BOUNDARY_SOURCE)/%.S runtime/driver/amphibox_hints.h extracted/c/hypercalls.h \
		$(HYPERCALL_MACROS)
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_FLAGS) -nostdlib -static -Wl,--oformat=binary,-Ttext=0,-e0,--build-id=none \
		$< -o $@

BOUNDARY_PRODUCTS := $(addprefix $(BOUNDARY_BUILD)/,model host_marshaler.so steps probe.bin \
	lying_launcher faulty_launcher requester.bin racer.bin flush_probe.bin flushing \
	greedy_launcher)

boundary-products: $(BOUNDARY_PRODUCTS)

# The part of `make test` that a new row bears on.
test-boundary: test-packages
	@$(MAKE) $(IN_PARALLEL) products boundary-products $(VENV_STAMP) \
		$(RUNTIME_TEST_BUILD)/waiting
	$(PYTEST) -m 'not slow' harness/tests/boundary \
		--ignore harness/tests/boundary/test_adding_a_syscall.py

TEST_PRODUCTS += $(BOUNDARY_PRODUCTS)

tidy-boundary:
	clang-tidy --quiet $(BOUNDARY_PROBES:%=$(BOUNDARY_SOURCE)/%.c) -- $(SANDBOX_FLAGS)
	clang-tidy --quiet $(filter-out %probe.c,$(wildcard $(BOUNDARY_SOURCE)/*.c)) -- $(RUNTIME_FLAGS)

TIDY_TARGETS += tidy-boundary
