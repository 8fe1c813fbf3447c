# The Linux driver, and the rules for any module that is built against Debian's kernel headers.

MODULE_HEADERS := $(wildcard runtime/driver/*.h) hypervisor-glue/signature.h \
	extracted/c/hypercalls.h

# What kbuild would pass, less the options that only gcc knows.
MODULE_TIDY_FLAGS := -std=gnu11 -nostdinc -D__KERNEL__ -DMODULE -DCC_USING_FENTRY \
	-DKBUILD_MODNAME='"amphibox"' -DKBUILD_BASENAME='"amphibox"' -fshort-wchar -O2 \
	$(addprefix -isystem $(KERNEL_COMMON_HEADERS)/,arch/x86/include include \
		arch/x86/include/uapi include/uapi) \
	$(addprefix -isystem $(KERNEL_HEADERS)/,arch/x86/include/generated include \
		arch/x86/include/generated/uapi include/generated/uapi) \
	-include linux/compiler-version.h -include linux/kconfig.h -include linux/compiler_types.h \
	-iquote runtime/driver -iquote hypervisor-glue -iquote extracted/c

# $(eval $(call kernel-module,FILE,FILES)) gives the rule for the module FILE, from sources and
# headers. Kbuild writes beside its sources, so it gets copies. BTF would need Debian's vmlinux.
define kernel-module
$1: $2 $(MODULE_HEADERS) $(KERNEL_STAMP) make/driver.mk
	rm -rf $1.kbuild
	mkdir -p $1.kbuild
	cp $2 $(MODULE_HEADERS) $1.kbuild
	printf '%s\n' 'obj-m := $(notdir $(1:.ko=.o))' \
		'$(notdir $(1:.ko=))-y := $(notdir $(addsuffix .o,$(basename $(filter %.c %.S,$2))))' \
		'ccflags-y := -Werror -g0 -ffile-prefix-map=$(abspath $1).kbuild/=' \
		'ccflags-y += -ffile-prefix-map=$(abspath $(BUILD))/=' > $1.kbuild/Kbuild
	+MAKEFLAGS= $$(MAKE) --silent -C $(KERNEL_HEADERS) M=$(abspath $1).kbuild \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules
	objcopy --strip-debug --remove-section=.note.gnu.build-id $1.kbuild/$(notdir $1) $$@
endef

DRIVER_SOURCES := $(sort $(wildcard runtime/driver/*.c))

$(eval $(call kernel-module,$(BUILD)/amphibox.ko,$(DRIVER_SOURCES)))

.PHONY: tidy-driver
tidy-driver: $(KERNEL_STAMP)
	clang-tidy --quiet $(DRIVER_SOURCES) -- $(MODULE_TIDY_FLAGS)

PRODUCTS += $(BUILD)/amphibox.ko
TIDY_TARGETS += tidy-driver
