# libamphibox, the program that serves a component, the examples and what tests them.

COMPONENT_HEADER := include/amphibox/component.h
COMPONENT_FLAGS := $(RUNTIME_FLAGS) -Iinclude
HOST_SOURCES := $(wildcard runtime/component/host/*.c)
HOST_OBJECTS := $(call runtime-objects,host,$(HOST_SOURCES) $(BACKEND_SOURCES) \
	extracted/c/marshal_caller.c)
LIBAMPHIBOX := $(BUILD)/lib/libamphibox.so
PACKAGE_FILE := $(BUILD)/lib/pkgconfig/amphibox.pc

$(RUNTIME_BUILD)/host/%.o: % make/components.mk
	@mkdir -p $(@D)
	$(CC) $(COMPONENT_FLAGS) $(LAUNCHER_BUILD_FLAGS) $(TUNING_FLAGS) -fPIC -fvisibility=hidden \
		-c $< -o $@

$(RUNTIME_BUILD)/host/%.compcert.o: % make/components.mk $(COMPCERT_INPUTS)
	$(COMPCERT) $(RUNTIME_COMPCERT_FLAGS) -fpic

$(LIBAMPHIBOX): $(HOST_OBJECTS) runtime/component/host/exports.map $(COMPILER_STAMP)
	@mkdir -p $(@D)
	$(CC) -shared -Wl,-soname,$(@F),-z,relro,-z,now,-z,defs,-z,nodelete \
		-Wl,--version-script=$(filter %.map,$^) $(filter %.o,$^) -o $@

-include $(HOST_OBJECTS:.o=.d)

$(BUILD)/amphibox-component: $(wildcard runtime/component/server/*) runtime/common/component.h \
		extracted/c/orders.h make/components.mk
	@mkdir -p $(@D)
	$(CC) $(COMPONENT_FLAGS) -O2 -Wall -Wextra -Wshadow -Werror -fPIE -pie -s \
		$(filter %.c %.S,$^) -o $@

$(BUILD)/$(COMPONENT_HEADER): $(COMPONENT_HEADER)
	install -D -m 644 $< $@

$(PACKAGE_FILE): runtime/component/host/amphibox.pc make/image.mk
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< > $@

COMPONENT_PRODUCTS := $(LIBAMPHIBOX) $(PACKAGE_FILE) $(BUILD)/amphibox-component \
	$(BUILD)/$(COMPONENT_HEADER)

# These are built as a user would, and find the library wherever the build folder is moved.
COMPONENT_EXAMPLES := $(BUILD)/examples/components
COMPONENT_TESTS := $(BUILD)/tests/components
COMPONENT_TEST_SOURCE := harness/tests/programs/components
USER_FLAGS := -O2 -Wall -Wextra -Werror
AS_HOST = $$(PKG_CONFIG_PATH=$(BUILD)/lib/pkgconfig pkg-config --cflags --libs-only-L \
	--libs-only-l amphibox) -Wl,-rpath,'$$ORIGIN/../../lib'

$(addprefix $(COMPONENT_EXAMPLES)/,gunzip bzip2 png-to-pam): $(COMPONENT_EXAMPLES)/%: \
		examples/components/%.c examples/components/example.h $(COMPONENT_PRODUCTS)
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $< $(AS_HOST) -o $@

$(COMPONENT_EXAMPLES)/png-shim.so: examples/components/png-shim.c examples/components/png-shim.h
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) -fPIC -shared $< -lpng -o $@

$(COMPONENT_TESTS)/host: $(COMPONENT_TEST_SOURCE)/host.c $(COMPONENT_PRODUCTS)
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) -D_GNU_SOURCE $< $(AS_HOST) -o $@

$(COMPONENT_TESTS)/native-png: $(COMPONENT_TEST_SOURCE)/native-png.c examples/components/png-shim.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) -Iexamples/components $^ -lpng -o $@

$(COMPONENT_TESTS)/careless.so: LINKING := -lbz2

$(COMPONENT_TESTS)/%.so: $(COMPONENT_TEST_SOURCE)/%.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) -D_GNU_SOURCE -fPIC -shared $< $(LINKING) -o $@

$(COMPONENT_TESTS)/lying-runtime.bin: $(COMPONENT_TEST_SOURCE)/lying_runtime.S $(HYPERCALL_MACROS)
	@mkdir -p $(@D)
	$(CC) $(FLAT_BINARY_FLAGS) $< -o $@

EXAMPLE_PRODUCTS += $(addprefix $(COMPONENT_EXAMPLES)/,gunzip bzip2 png-to-pam png-shim.so)

TIDY_COMPONENTS := $(addprefix tidy-component/,$(HOST_SOURCES) runtime/component/server/server.c \
	$(wildcard examples/components/*.c $(COMPONENT_TEST_SOURCE)/*.c))

.PHONY: $(TIDY_COMPONENTS)

$(TIDY_COMPONENTS): tidy-component/%:
	clang-tidy --quiet $* -- $(COMPONENT_FLAGS) -Iexamples/components -fno-caret-diagnostics

PRODUCTS += $(COMPONENT_PRODUCTS)
TEST_PRODUCTS += $(addprefix $(COMPONENT_TESTS)/,host native-png subject.so shim.so careless.so \
	unresolved.so lying-runtime.bin)
TIDY_TARGETS += $(TIDY_COMPONENTS)
