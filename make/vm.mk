# The monitor of virtual machines: Rust, with C for Linux's interfaces. Debian has the compiler and
# the source of its one library, so nothing is downloaded.

RUSTC := /usr/bin/rustc
VM_BUILD := $(BUILD)/vm
VM_RUST_SOURCES := $(wildcard runtime/vm/*.rs)
VM_C_SOURCES := $(wildcard runtime/vm/*.c)
VM_OBJECTS := $(call runtime-objects,launcher,$(VM_C_SOURCES) runtime/vm/trampoline.S \
	$(addprefix runtime/linux-side/,devices.c filter.c kvm/vcpu.c))
VM_TEST_SOURCE := harness/tests/programs/vm
SUPERIO_SOURCE = $(lastword $(wildcard /usr/share/cargo/registry/vm-superio-*))

RUST_FLAGS := -C overflow-checks=on --remap-path-prefix=$(CURDIR)=.
VM_FLAGS := $(RUST_FLAGS) --edition 2021 --crate-name amphibox_vm -D warnings \
	--extern vm_superio=$(VM_BUILD)/libvm_superio.rlib
VM_INPUTS := $(VM_RUST_SOURCES) $(VM_BUILD)/libvm_superio.rlib $(VM_BUILD)/libhost.a make/vm.mk

$(VM_BUILD)/libvm_superio.rlib: make/vm.mk
	@mkdir -p $(@D)
	$(RUSTC) $(RUST_FLAGS) -O --edition 2018 --crate-type rlib --crate-name vm_superio \
		$(SUPERIO_SOURCE)/src/lib.rs -o $@

$(VM_BUILD)/libhost.a: $(VM_OBJECTS)
	@mkdir -p $(@D)
	rm -f $@
	$(AR) rcsD $@ $^

$(BUILD)/amphibox-vm: $(VM_INPUTS)
	$(RUSTC) $(VM_FLAGS) -O -C panic=abort -C strip=symbols -C target-feature=+crt-static \
		-L $(VM_BUILD) -l static=host runtime/vm/main.rs -o $(VM_BUILD)/amphibox-vm
	cp $(VM_BUILD)/amphibox-vm $@

-include $(VM_OBJECTS:.o=.d)

VM_MODULE_NAMES := virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci \
	virtio_blk

$(BUILD)/examples/vm/initrd.cpio: $(wildcard examples/vm/*) examples/signer/sign $(KERNEL_STAMP)
	@mkdir -p $(@D)
	examples/vm/make-initrd $(VM_MODULE_NAMES:%=$(KERNEL_DIRECTORY)/modules/%.ko) > $@

$(BUILD)/examples/signer/signer: examples/signer/signer.c
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Wextra -Werror -static -s $< -lbearssl -o $@

$(BUILD)/tests/vm/devices: $(VM_INPUTS) $(VM_TEST_SOURCE)/devices.rs
	@mkdir -p $(@D)
	$(RUSTC) $(VM_FLAGS) --test -L $(VM_BUILD) -l static=host runtime/vm/main.rs -o $@

VM_GUESTS := $(shell sed -n 's/^ *\.macro guest_//p' $(VM_TEST_SOURCE)/guests.S)

$(BUILD)/tests/vm/guest-%: $(VM_TEST_SOURCE)/guests.S $(HYPERCALL_MACROS) extracted/c/hypercalls.h
	@mkdir -p $(@D)
	$(CC) -iquote hypervisor-glue -iquote extracted/c -DGUEST=guest_$* -nostdlib -static \
		-Wl,-n,-Ttext=0x200000,--build-id=none $< -o $@

$(BUILD)/tests/vm/confined: $(VM_TEST_SOURCE)/confined.c $(VM_BUILD)/libhost.a
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_TEST_FLAGS) -static -s $^ -o $@

.PHONY: tidy-vm

tidy-vm: $(VM_BUILD)/libvm_superio.rlib
	/usr/bin/rustfmt --check runtime/vm/main.rs
	/usr/bin/clippy-driver $(VM_FLAGS) --sysroot /usr --test --emit=metadata \
		--out-dir $(VM_BUILD)/clippy runtime/vm/main.rs
	clang-tidy --quiet $(VM_C_SOURCES) $(VM_TEST_SOURCE)/confined.c examples/signer/signer.c \
		-- $(RUNTIME_FLAGS)

PRODUCTS += $(BUILD)/amphibox-vm
EXAMPLE_PRODUCTS += $(BUILD)/examples/vm/initrd.cpio $(BUILD)/examples/signer/signer
TEST_PRODUCTS += $(addprefix $(BUILD)/tests/vm/,devices confined $(VM_GUESTS:%=guest-%))
TIDY_TARGETS += tidy-vm
