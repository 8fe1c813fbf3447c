# What tests the KVM back end. It comes after isolation.mk, and uses it.

KVM_ATTEMPTS := $(shell sed -n 's/^ *\.macro attempt_//p' $(ISOLATION_SOURCE)/kvm_runtime.S)

$(ISOLATION_BUILD)/kvm-%.bin: $(ISOLATION_SOURCE)/kvm_runtime.S $(ISOLATION_HEADERS)
	@mkdir -p $(@D)
	gcc $(FLAT_BINARY_FLAGS) -DATTEMPT=attempt_$* $< -o $@

TEST_PRODUCTS += $(KVM_ATTEMPTS:%=$(ISOLATION_BUILD)/kvm-%.bin)

# The tests of test-two-cpus, and those of virtual machines, with no hypervisor. The runtime that
# races its requests makes the hypervisor's own hypercalls.
.PHONY: test-kvm
test-kvm: build-tests
	$(PYTEST) --backend=kvm --cpus=2 -m 'not slow' -k 'not ($(NOT_WITH_TWO_CPUS))' \
		$(filter-out %_racing_requests.py,$(TWO_CPU_TESTS)) harness/tests/test_virtual_machines.py

TEST_FULL_TARGETS += test-kvm
