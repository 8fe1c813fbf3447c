# The isolation tests on Bochs: its Intel CPU, and an AMD one whose SVM is stricter than QEMU's.
# Bochs is slow, so these leave out the widest sweeps, and most tests that need a boot of their own.

bochs-tests = $(patsubst %,harness/tests/isolation/test_%.py,$1)
BOCHS_TESTS := $(call bochs-tests,processor registers hostile_os hostile_runtime containment chipset)
BOCHS_SELECTION := not (slow or without_preemption or under_vmx or spread or write_memory or \
	(own_msrs and write_msr))

# The tests that are left out boot QEMU, whatever the machine.
INTEL_PAIR_SELECTION := not (slow or frees_a_cpu)
INTEL_ENDINGS := (own_secrets and (port and 0xCF9 or triple)) or without_the_scrub

.PHONY: test-intel test-ryzen test-intel-two-cpus test-intel-resets test-intel-vm

test-intel test-ryzen: test-%: build-tests
	$(PYTEST) --machine=$* $(BOCHS_TESTS) -k '$(BOCHS_SELECTION)'

test-intel-two-cpus: build-tests
	$(PYTEST) --machine=intel $(call bochs-tests,cpus interrupt_routes) -k '$(INTEL_PAIR_SELECTION)'

test-intel-resets: build-tests
	$(PYTEST) --machine=intel $(call bochs-tests,endings) -k '$(INTEL_ENDINGS)'

test-intel-vm: build-tests
	$(PYTEST) --machine=intel -m 'not slow' harness/tests/test_virtual_machines.py \
		harness/tests/components/test_components.py

TEST_FULL_TARGETS += test-intel test-ryzen test-intel-two-cpus test-intel-resets test-intel-vm
