# What Debian 12 must have. The libraries are for the tools that come with the kernel's headers.

# All that the products are made with. pip reads these lines too, as make may be absent.
COMPILE_PACKAGES := make gcc libc6-dev linux-libc-dev binutils libbearssl-dev libelf1 libssl3
COMPILE_PACKAGES += cpio xz-utils busybox-static python3
COMPILE_PACKAGES += rustc librust-vm-superio-dev
COMPILE_PACKAGES += zlib1g-dev libsqlite3-dev

BUILD_PACKAGES := $(COMPILE_PACKAGES) qemu-system-x86
BUILD_PACKAGES += bochs bochs-term bochsbios vgabios
BUILD_PACKAGES += grub-pc-bin grub-efi-amd64-bin xorriso mtools ovmf
BUILD_PACKAGES += swtpm swtpm-tools
EXAMPLE_PACKAGES := $(BUILD_PACKAGES) pkgconf libbz2-dev libpng-dev
LINT_PACKAGES := $(EXAMPLE_PACKAGES) clang-format clang-tidy python3-venv ca-certificates
LINT_PACKAGES += rust-clippy rustfmt
TEST_PACKAGES := $(LINT_PACKAGES) coq ocaml-nox ocaml-findlib libzarith-ocaml-dev \
	jq lua5.4 sqlite3 musl-tools \
	openssl redis-server redis-tools
TEST_PACKAGES += tpm2-tools
TEST_PACKAGES += curl
TEST_PACKAGES += gdb strace clang libclang-rt-dev
FRAMA_C_PACKAGES := make gcc python3 frama-c-base why3 cvc4 z3
TEST_PACKAGES += $(FRAMA_C_PACKAGES)
IMAGE_PACKAGES := $(BUILD_PACKAGES) $(FRAMA_C_PACKAGES) coq ocaml-nox ocaml-findlib
FULL_TEST_PACKAGES := $(BUILD_PACKAGES) libpython3.11-testsuite netbase golang-go
FULL_TEST_PACKAGES += git
FULL_TEST_PACKAGES += dropbear-bin openssh-client lynx
FULL_TEST_PACKAGES += mmdebstrap fdisk e2fsprogs
BENCH_PACKAGES := $(BUILD_PACKAGES) runsc

.PHONY: build-packages lint-packages test-packages full-test-packages frama-c-packages

build-packages:
	@scripts/install-packages $(BUILD_PACKAGES)

lint-packages:
	@scripts/install-packages $(LINT_PACKAGES)

test-packages:
	@scripts/install-packages $(TEST_PACKAGES)

full-test-packages:
	@scripts/install-packages $(FULL_TEST_PACKAGES)

frama-c-packages:
	@scripts/install-packages $(FRAMA_C_PACKAGES)

.PHONY: example-packages image-packages bench-packages

bench-packages:
	@scripts/install-packages $(BENCH_PACKAGES)

example-packages:
	@scripts/install-packages $(EXAMPLE_PACKAGES)

image-packages:
	@scripts/install-packages $(IMAGE_PACKAGES)
