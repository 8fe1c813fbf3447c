# Debian's current generic kernel, unpacked under $(BUILD) and never installed.
# A rule that uses KERNEL_RELEASE, KERNEL_HEADERS or KERNEL_MODULES depends on KERNEL_STAMP.

KERNEL_DIRECTORY := $(BUILD)/kernel
KERNEL_STAMP := $(KERNEL_DIRECTORY)/release
KERNEL_RELEASE = $(file < $(KERNEL_STAMP))

# The folder for `make -C`, and the one with the sources that all flavours share.
KERNEL_HEADERS := $(abspath $(KERNEL_DIRECTORY))/headers
KERNEL_COMMON_HEADERS := $(abspath $(KERNEL_DIRECTORY))/common-headers

# What the emulated machine needs for its channel and its shared folders, in loading order.
KERNEL_MODULE_NAMES := virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci \
	virtio_console 9pnet 9pnet_fd 9pnet_virtio netfs fscache 9p
KERNEL_MODULES := $(KERNEL_MODULE_NAMES:%=$(KERNEL_DIRECTORY)/modules/%.ko)

# What the disc needs for USB keyboards, in loading order.
KEYBOARD_MODULE_NAMES := usb-common usbcore xhci-hcd xhci-pci ehci-hcd ehci-pci hid usbhid \
	hid-generic
KEYBOARD_MODULES := $(KEYBOARD_MODULE_NAMES:%=$(KERNEL_DIRECTORY)/modules/%.ko)

# What a machine with --backend kvm needs, in loading order.
KVM_MODULE_NAMES := irqbypass kvm ccp kvm-amd
KVM_MODULES := $(KVM_MODULE_NAMES:%=$(KERNEL_DIRECTORY)/modules/%.ko)

# The drivers of the disks and the network card that tests add, and a file system.
TEST_MODULE_NAMES := crct10dif_common crc-t10dif crc64 crc64-rocksoft t10-pi nvme-core nvme e1000 \
	virtio_blk crc16 crc32c_generic mbcache jbd2 ext4

$(KERNEL_STAMP): scripts/fetch-kernel make/kernel.mk
	scripts/fetch-kernel $(KERNEL_DIRECTORY) $(KERNEL_MODULE_NAMES) $(KEYBOARD_MODULE_NAMES) \
		$(KVM_MODULE_NAMES) $(TEST_MODULE_NAMES)

$(KERNEL_HEADERS) $(KERNEL_MODULES) $(KERNEL_DIRECTORY)/vmlinuz: $(KERNEL_STAMP) ;

# An emulator takes seconds to run the kernel's own decompressor, so that is done here, once.
$(BUILD)/vmlinux: scripts/unpack-vmlinuz $(KERNEL_STAMP)
	scripts/unpack-vmlinuz $(KERNEL_DIRECTORY)/vmlinuz > $@

PRODUCTS += $(BUILD)/vmlinux
