# libFuzzer targets for the parsers of hostile bytes, built from the sources that ship.
# `make fuzz` runs each for FUZZ_RUNS inputs from FUZZ_SEED, and keeps one that fails.

FUZZ_SOURCE := harness/tests/programs/fuzz
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_TARGETS := program dynamic manifest request reply trace decoder folder
FUZZ_RUNS ?= 40000
FUZZ_FULL_RUNS := 3000000
FUZZ_SEED ?= 1
FUZZ_LONGEST_INPUT := 16384

FUZZ_FLAGS = $(RUNTIME_FLAGS) -idirafter hypervisor-glue
FUZZ_CC = clang $(FUZZ_FLAGS) -O1 -g -Wall -Wextra -Werror -fno-strict-aliasing \
	-fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_LIBRARY := $(FUZZ_BUILD)/shipped.a

$(FUZZ_LIBRARY): $(patsubst %,$(FUZZ_BUILD)/objects/%.o,$(LAUNCHER_SOURCES) \
		$(filter-out $(LAUNCHER_SOURCES),$(SECURE_SOURCES)) runtime/owner/keys.c runtime/owner/check.c \
		extracted/c/marshal_caller.c hypervisor-glue/guards/decoder.c $(FUZZ_SOURCE)/caller.c)
	rm -f $@
	$(AR) rcs $@ $^

$(FUZZ_BUILD)/objects/%.o: % make/fuzz.mk
	@mkdir -p $(@D)
	$(FUZZ_CC) -fsanitize=fuzzer-no-link -Dmain=launcher_main -MMD -MP -c $< -o $@

-include $(shell find $(FUZZ_BUILD)/objects -name '*.d' 2>/dev/null)

$(FUZZ_BUILD)/request: FUZZ_LINK_FLAGS := -Wl,--wrap=fail
$(FUZZ_BUILD)/trace: FUZZ_LINK_FLAGS := -Wl,--wrap=debug_read,--wrap=report_bytes
$(FUZZ_BUILD)/folder: FUZZ_LINK_FLAGS := $(patsubst %,-Xlinker --wrap=%,cipher_open cipher_seal \
	br_ec_p256_m31 br_ecdsa_i31_vrfy_raw br_ecdsa_i31_sign_raw)

$(FUZZ_TARGETS:%=$(FUZZ_BUILD)/%): $(FUZZ_BUILD)/%: \
		$(FUZZ_BUILD)/objects/$(FUZZ_SOURCE)/%.c.o $(FUZZ_LIBRARY)
	$(FUZZ_CC) -fsanitize=fuzzer $(FUZZ_LINK_FLAGS) $^ -lbearssl -o $@

$(FUZZ_BUILD)/make-seeds: $(FUZZ_SOURCE)/seeds.c $(FUZZ_LIBRARY)
	$(FUZZ_CC) $^ -o $@

# The ELF seeds are one small program, linked in three ways.
$(FUZZ_BUILD)/seeds.stamp: $(FUZZ_BUILD)/make-seeds harness/tests/programs/debugging/library.c
	rm -rf $(@D)/seeds
	mkdir -p $(FUZZ_TARGETS:%=$(@D)/seeds/%)
	cd $(@D)/seeds && ../make-seeds
	for way in -static -pie -shared; do \
		$(CC) -fPIC -nostdlib -s $$way $(word 2,$^) -o $(@D)/seeds/program/linked$$way \
			-Wl,-e,scale,-z,noseparate-code,-z,norelro,-rpath,/a,--no-as-needed -lc || exit; done
	cp $(@D)/seeds/program/* $(@D)/seeds/dynamic
	touch $@

FUZZ_STEPS := $(FUZZ_TARGETS:%=fuzz-%)
.PHONY: fuzz fuzz-evidence fuzz-full $(FUZZ_STEPS) tidy-fuzz

fuzz: $(FUZZ_STEPS) fuzz-evidence

# A target whose inputs take long gets fewer.
FUZZ_COST := 1
fuzz-folder fuzz-evidence: FUZZ_COST := 10

# LeakSanitizer needs ptrace, which a container may lack. The parsers keep nothing.
$(FUZZ_STEPS): fuzz-%: $(FUZZ_BUILD)/% $(FUZZ_BUILD)/seeds.stamp
	@rm -rf $<.corpus && mkdir $<.corpus
	@ASAN_OPTIONS=detect_leaks=0 $< -seed=$(FUZZ_SEED) -runs=$$(($(FUZZ_RUNS) / $(FUZZ_COST))) \
		-timeout=60 -max_len=$(FUZZ_LONGEST_INPUT) -artifact_prefix=$<. $<.corpus $(FUZZ_BUILD)/seeds/$* \
		2> $<.log || { tail -n 60 $<.log >&2; exit 1; }
	@echo "fuzz $*: $$(grep DONE $<.log)"

# The verifier is Python, which libFuzzer cannot drive.
fuzz-evidence: $(BUILD)/amphibox-owner
	@mkdir -p $(FUZZ_BUILD)
	@AMPHIBOX_BUILD='$(abspath $(BUILD))' PYTHONPATH=harness $(PYTHON) -B \
		harness/tests/attestation/fuzz_evidence.py \
		$(FUZZ_SEED) $$(($(FUZZ_RUNS) / $(FUZZ_COST))) $(FUZZ_BUILD)/evidence.finding

fuzz-full:
	@$(MAKE) $(AGAIN) fuzz FUZZ_RUNS=$(FUZZ_FULL_RUNS)

tidy-fuzz:
	clang-tidy --quiet $(wildcard $(FUZZ_SOURCE)/*.c) -- $(FUZZ_FLAGS)

TEST_PRODUCTS += $(FUZZ_TARGETS:%=$(FUZZ_BUILD)/%) $(FUZZ_BUILD)/seeds.stamp
TEST_TARGETS += fuzz
TEST_FULL_TARGETS += fuzz-full
TIDY_TARGETS += tidy-fuzz
