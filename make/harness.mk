# The `amphibox` command and the root file system of its emulated machines. The build folder holds
# all that the command needs, and still works when it is copied elsewhere.

PYTHON := /usr/bin/python3

PACKAGE_SOURCES := $(wildcard harness/amphibox/*.py)
COMMAND_SOURCES := $(wildcard harness/amphibox/commands/*.py)
BENCH_MODULES := $(wildcard harness/amphibox/bench/*.py)
POLICIES := $(wildcard harness/amphibox/policies/*.toml)
MODEL_CLIENT := $(addprefix harness/amphibox/difftest/,__init__.py model.py)
AGENT_SOURCES := $(wildcard harness/guest/*.c)
MAILBOX_SOURCES := $(wildcard harness/guest/mailbox/*.c)
AGENT_FLAGS := -std=c11 -D_GNU_SOURCE -O2 -Wall -Wextra -Werror

$(BUILD)/bin/amphibox: harness/start.py $(PACKAGE_SOURCES) $(COMMAND_SOURCES) $(MODEL_CLIENT) \
		$(BENCH_MODULES) $(POLICIES)
	rm -rf $(BUILD)/lib/amphibox
	install -D --mode=644 --target-directory=$(BUILD)/lib/amphibox $(PACKAGE_SOURCES)
	install -D --mode=644 --target-directory=$(BUILD)/lib/amphibox/commands $(COMMAND_SOURCES)
	install -D --mode=644 --target-directory=$(BUILD)/lib/amphibox/bench $(BENCH_MODULES)
	install -D --mode=644 --target-directory=$(BUILD)/lib/amphibox/difftest $(MODEL_CLIENT)
	install -D --mode=644 --target-directory=$(BUILD)/lib/amphibox/policies $(POLICIES)
	$(PYTHON) -m compileall -q --invalidation-mode=checked-hash $(BUILD)/lib/amphibox
	install -D $< $@

$(BUILD)/guest/agent: $(AGENT_SOURCES) $(wildcard harness/guest/*.h)
	@mkdir -p $(@D)
	gcc $(AGENT_FLAGS) -static -s -o $@ $(AGENT_SOURCES)

$(BUILD)/guest/mailbox: $(MAILBOX_SOURCES) $(wildcard harness/guest/mailbox/*.h)
	@mkdir -p $(@D)
	gcc $(AGENT_FLAGS) -static -s -o $@ $(MAILBOX_SOURCES)

$(BUILD)/initramfs.cpio: scripts/make-initramfs scripts/pack-folder \
		harness/guest/init harness/guest/mount-shares \
		$(BUILD)/guest/agent $(BUILD)/guest/mailbox $(BUILD)/amphibox-launcher $(BUILD)/runtime.bin \
		$(BUILD)/amphibox.ko $(KERNEL_STAMP) $(wildcard /bin/busybox)
	scripts/make-initramfs $(BUILD) $(KERNEL_MODULES) > $@

$(BUILD)/kvm.cpio: scripts/make-kvm-archive scripts/pack-folder $(KERNEL_STAMP)
	scripts/make-kvm-archive $(KVM_MODULES) > $@

.PHONY: pytest-intel-harness tidy-agent
pytest-intel-harness: build-tests
	$(PYTEST) --machine=intel harness/tests/test_shares.py harness/tests/test_streams.py

tidy-agent:
	clang-tidy --quiet $(AGENT_SOURCES) $(MAILBOX_SOURCES) -- $(AGENT_FLAGS)

PRODUCTS += $(BUILD)/bin/amphibox $(BUILD)/initramfs.cpio $(BUILD)/kvm.cpio
TIDY_TARGETS += tidy-agent
TEST_FULL_TARGETS += pytest-intel-harness
