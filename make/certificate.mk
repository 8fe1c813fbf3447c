# The certificates, and the two targets that check what they build. See docs/certified.md.

CERTIFICATE := $(BUILD)/amphibox.cert.json
CERTIFY = PYTHONPATH=harness $(PYTHON) -B -m certify
VERIFY_IMAGE = $(BUILD)/bin/amphibox verify-image
DISTRIBUTED := $(BUILD)/amphibox.iso.cert.json $(BUILD)/amphibox.deb

# A checked image takes no object on the word of its time.
REMOVE_OBJECTS = rm -rf $(addprefix $(BUILD)/,hypervisor-glue amphibox.objects \
	difftest/tapped.objects runtime amphibox.ko)

.PHONY: always image certified

# What it reports depends on the contents of all sources, so it is worked out each time.
$(CERTIFICATE): always $(addprefix $(BUILD)/,amphibox.elf runtime.bin amphibox-launcher \
		amphibox-owner amphibox.ko initramfs.cpio)
	@$(CERTIFY) write $(BUILD)/amphibox.elf

$(BUILD)/amphibox.iso.cert.json: $(BUILD)/amphibox.iso $(CERTIFICATE)
	@$(CERTIFY) write $<
	@touch $@

image: image-packages
	@$(CERTIFY) check $(BUILD) theorems regeneration frama_c
	@echo 'Building $(BUILD)/amphibox.iso and $(BUILD)/amphibox.deb, with gcc'
	@$(REMOVE_OBJECTS)
	@$(MAKE) $(IN_PARALLEL) COMPILER=gcc products $(DISTRIBUTED)
	@$(VERIFY_IMAGE) $(BUILD)/amphibox.elf

certified: have-compcert
	@$(MAKE) $(AGAIN) test-packages
	@rm -rf $(BUILD)/checked $(CERTIFICATE)
	@$(CERTIFY) check $(BUILD) theorems coqchk regeneration frama_c
	@echo 'Building with CompCert'
	@$(REMOVE_OBJECTS)
	@$(MAKE) $(IN_PARALLEL) COMPILER=compcert products $(BUILD)/bin/amphibox-difftest
	@$(CERTIFY) check $(BUILD) boot differential_test
	@$(MAKE) $(IN_PARALLEL) COMPILER=compcert $(DISTRIBUTED)
	@$(VERIFY_IMAGE) --certified $(BUILD)/amphibox.elf

PRODUCTS += $(CERTIFICATE)
TEST_PRODUCTS += $(DISTRIBUTED)
