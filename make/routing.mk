# What the tests of routing need. It comes after runtime.mk, and uses it.

ROUTING_SOURCE := harness/tests/programs/routing
ROUTING_BUILD := $(BUILD)/tests/routing

$(ROUTING_BUILD)/attempts: $(ROUTING_SOURCE)/attempts.c $(RUNTIME_TEST_SOURCE)/check.h
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_TEST_FLAGS) -static -s $< -o $@

$(ROUTING_BUILD)/spying_launcher: $(ROUTING_SOURCE)/spying_launcher.c $(LAUNCHER_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_TEST_FLAGS) -fPIE -static-pie -s -Wl,--wrap=policy_admit $^ -lbearssl -o $@

$(ROUTING_BUILD)/matcher.so: extracted/c/routes.c extracted/c/routes.h
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_TEST_FLAGS) -O2 -fPIC -shared $< -o $@

TEST_PRODUCTS += $(addprefix $(ROUTING_BUILD)/,attempts spying_launcher matcher.so)

.PHONY: tidy-routing

tidy-routing:
	clang-tidy --quiet $(wildcard $(ROUTING_SOURCE)/*.c) -- $(RUNTIME_FLAGS)

TIDY_TARGETS += tidy-routing
