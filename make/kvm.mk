# What tests the KVM back end. It comes after isolation.mk, and uses it.

KVM_ATTEMPTS := $(shell sed -n 's/^ *\.macro attempt_//p' $(ISOLATION_SOURCE)/kvm_runtime.S)

$(ISOLATION_BUILD)/kvm-%.bin: $(ISOLATION_SOURCE)/kvm_runtime.S $(ISOLATION_HEADERS)
	@mkdir -p $(@D)
	gcc $(FLAT_BINARY_FLAGS) -DATTEMPT=attempt_$* $< -o $@

TEST_PRODUCTS += $(KVM_ATTEMPTS:%=$(ISOLATION_BUILD)/kvm-%.bin)
