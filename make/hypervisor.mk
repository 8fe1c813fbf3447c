# The hypervisor: the hand-written glue, the extracted monitor and micro-TPM, and BearSSL.

GLUE_C_SOURCES := $(sort $(wildcard hypervisor-glue/*.c hypervisor-glue/*/*.c))
GLUE_ASSEMBLY := $(sort $(wildcard hypervisor-glue/*.S hypervisor-glue/*/*.S))
GLUE_OBJECTS := $(patsubst %,$(BUILD)/%.o,$(GLUE_C_SOURCES:=$(COMPILER_MARK)) $(GLUE_ASSEMBLY))
EXTRACTED_SOURCES := extracted/c/monitor.c extracted/c/micro_tpm.c
GLUE_HEADERS := $(wildcard hypervisor-glue/*.h hypervisor-glue/*/*.h) \
	extracted/c/hypercalls.h extracted/c/monitor.h $(wildcard extracted/c/micro_tpm*.h)

# For guests that are written in assembly.
HYPERCALL_MACROS := hypervisor-glue/hypercall.inc hypervisor-glue/signature.h

# Vector registers keep a guest's values while the hypervisor runs, so the compiler may use none.
# Hardware and firmware structures are read through casts, and some lie in the first page.
HYPERVISOR_INCLUDES := -iquote hypervisor-glue -iquote extracted/c
HYPERVISOR_LANGUAGE := -std=gnu11 -ffreestanding $(HYPERVISOR_INCLUDES)
HYPERVISOR_FLAGS := $(HYPERVISOR_LANGUAGE) -O2 -Wall -Wextra -Wshadow -Werror \
	-mgeneral-regs-only -mno-red-zone -fno-pie -fno-stack-protector -fcf-protection=none \
	-fno-asynchronous-unwind-tables -fno-strict-aliasing -fno-delete-null-pointer-checks \
	--param=min-pagesize=0

# CompCert passes a structure by value in its own way, so only the glue's C may take or give one.
HYPERVISOR_COMPCERT_FLAGS := $(HYPERVISOR_INCLUDES) -fno-pie -finline-asm -fstruct-passing
HYPERVISOR_LINK_FLAGS := -static --nmagic --build-id=none --no-warn-rwx-segments \
	--fatal-warnings -T hypervisor-glue/image.ld

$(BUILD)/hypervisor-glue/%.o: hypervisor-glue/% $(GLUE_HEADERS) make/hypervisor.mk
	@mkdir -p $(@D)
	gcc $(HYPERVISOR_FLAGS) -c $< -o $@

$(BUILD)/hypervisor-glue/%.compcert.o: hypervisor-glue/% $(GLUE_HEADERS) make/hypervisor.mk \
		$(COMPCERT_INPUTS)
	$(COMPCERT) $(HYPERVISOR_COMPCERT_FLAGS)

# $(eval $(call hypervisor-image,NAME,FLAGS,SOURCES,LINK_FLAGS)) gives the rules for
# $(BUILD)/NAME.elf. The extracted code and any further C SOURCES are compiled with FLAGS, the
# latter always by gcc. All images share the glue's objects.
define hypervisor-image
$(BUILD)/$1.objects/%.o: % $(GLUE_HEADERS) make/hypervisor.mk
	@mkdir -p $$(@D)
	gcc $(HYPERVISOR_FLAGS) $2 -c $$< -o $$@

$(BUILD)/$1.objects/%.compcert.o: % $(GLUE_HEADERS) make/hypervisor.mk $(COMPCERT_INPUTS)
	$$(COMPCERT) $(HYPERVISOR_COMPCERT_FLAGS) $2

$(BUILD)/$1.elf: $(GLUE_OBJECTS) hypervisor-glue/image.ld $(COMPILER_STAMP) \
		$(patsubst %,$(BUILD)/$1.objects/%.o,$(EXTRACTED_SOURCES:=$(COMPILER_MARK)) $3)
	@rm -f $(BUILD)/$1.cert.json
	ld $(HYPERVISOR_LINK_FLAGS) $4 -o $$@ $$(filter %.o,$$^) \
		"$$$$(gcc -print-file-name=libbearssl.a)" --trace --trace > $$@.inputs
endef

$(eval $(call hypervisor-image,amphibox))

.PHONY: tidy-hypervisor
tidy-hypervisor:
	clang-tidy --quiet $(GLUE_C_SOURCES) -- $(HYPERVISOR_LANGUAGE)

PRODUCTS += $(BUILD)/amphibox.elf
TIDY_TARGETS += tidy-hypervisor
