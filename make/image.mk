# What boots a real machine: a disc, and a package for an installed Debian.

VERSION := 0.1.0

IMAGE_FILES := $(BUILD)/amphibox.elf $(KERNEL_DIRECTORY)/vmlinuz $(BUILD)/live/initramfs.cpio \
	$(BUILD)/kit/amphibox.cpio

$(BUILD)/live/initramfs.cpio: scripts/make-live-initramfs scripts/pack-folder \
		$(shell find harness/live -type f) $(BUILD)/initramfs.cpio
	@mkdir -p $(@D)
	scripts/make-live-initramfs $(BUILD)/initramfs.cpio $(KEYBOARD_MODULES) > $@

$(BUILD)/amphibox.iso: $(BUILD)/bin/amphibox $(IMAGE_FILES)
	@rm -f $@.cert.json
	PYTHONPATH=$(BUILD)/lib $(PYTHON) -B -P -m amphibox.menu $(BUILD) $@

$(addprefix $(BUILD)/amphibox-console-,serial.iso screen.iso serial-screen.iso): \
		$(BUILD)/amphibox-console-%.iso: $(BUILD)/bin/amphibox $(IMAGE_FILES)
	PYTHONPATH=$(BUILD)/lib $(PYTHON) -B -P -m amphibox.menu $(BUILD) $@ $(subst -, ,$*)

$(BUILD)/amphibox.deb: scripts/make-debian-package $(shell find harness/debian -type f) \
		$(BUILD)/amphibox.elf $(CERTIFICATE) $(BUILD)/bin/amphibox $(BUILD)/amphibox-launcher \
		$(BUILD)/amphibox-owner $(addprefix $(BUILD)/,$(wildcard include/amphibox/*.h)) \
		$(BENCH_PRODUCTS) $(COMPONENT_PRODUCTS) $(BUILD)/amphibox-vm \
		$(BUILD)/runtime.bin $(DRIVER_SOURCES) $(MODULE_HEADERS) make/image.mk
	scripts/make-debian-package $(BUILD) $(VERSION) $(DRIVER_SOURCES) $(MODULE_HEADERS)

ODD_FIRMWARE := harness/tests/programs/boot/odd_firmware.c

$(eval $(call hypervisor-image,amphibox-odd-firmware,,$(ODD_FIRMWARE),--wrap=multiboot_read))

# The image's own source, so that a test can call it with many maps.
$(BUILD)/tests/boot/memory_map.so: hypervisor-glue/boot/memory_map.c $(GLUE_HEADERS)
	@mkdir -p $(@D)
	gcc $(HYPERVISOR_LANGUAGE) -O2 -shared -fPIC $< -o $@

# The image's readers of the boot information, so that a test can give them what no loader writes.
INFORMATION_READER := harness/tests/programs/boot/read_information.c

$(BUILD)/tests/boot/read_information: $(INFORMATION_READER) $(GLUE_HEADERS) \
		$(patsubst %,hypervisor-glue/boot/%.c,multiboot multiboot2 options memory_map span)
	@mkdir -p $(@D)
	gcc $(HYPERVISOR_LANGUAGE) -O1 $(filter %.c,$^) -o $@

TEST_PRODUCTS += $(BUILD)/tests/boot/read_information

.PHONY: tidy-image
tidy-image:
	clang-tidy --quiet $(ODD_FIRMWARE) $(INFORMATION_READER) -- $(HYPERVISOR_LANGUAGE)

pytest-slow: full-test-packages

TEST_PRODUCTS += $(BUILD)/amphibox-odd-firmware.elf $(BUILD)/tests/boot/memory_map.so
TIDY_TARGETS += tidy-image
