# The header for programs that use /dev/attestation, and the programs that test attestation.

ATTESTATION_HEADER := include/amphibox/attestation.h
ATTESTATION_TEST_SOURCE := harness/tests/programs/attestation
ATTESTATION_TEST_BUILD := $(BUILD)/tests/attestation
ATTESTATION_TEST_FLAGS := $(RUNTIME_FLAGS) -Iinclude

$(BUILD)/$(ATTESTATION_HEADER): $(ATTESTATION_HEADER)
	install -D -m 644 $< $@

PRODUCTS += $(BUILD)/$(ATTESTATION_HEADER)

$(ATTESTATION_TEST_BUILD)/interface: $(ATTESTATION_TEST_SOURCE)/interface.c \
		$(ATTESTATION_HEADER) $(RUNTIME_TEST_SOURCE)/check.h
	@mkdir -p $(@D)
	$(CC) $(ATTESTATION_TEST_FLAGS) -O1 -Wall -Wextra -Werror -static -s $< -o $@

$(ATTESTATION_TEST_BUILD)/sealer: $(ATTESTATION_TEST_SOURCE)/sealer.c \
		runtime/sandbox/attestation/seal.c runtime/sandbox/attestation/evidence.c \
		runtime/sandbox/attestation/internal.h runtime/sandbox/attestation.h
	@mkdir -p $(@D)
	$(CC) $(ATTESTATION_TEST_FLAGS) -O1 -Wall -Wextra -Werror -ffunction-sections \
		-Wl,--gc-sections $(filter %.c,$^) -lbearssl -o $@

TEST_PRODUCTS += $(addprefix $(ATTESTATION_TEST_BUILD)/,interface sealer)

.PHONY: tidy-attestation

tidy-attestation:
	for file in $(ATTESTATION_TEST_SOURCE)/*.c; do \
		clang-tidy --quiet $$file -- $(ATTESTATION_TEST_FLAGS) -fno-caret-diagnostics || exit; done

TIDY_TARGETS += tidy-attestation
