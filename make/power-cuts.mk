# Cuts of an emulated machine's power under a secure folder. See docs/secure-folders.md.

CUTS ?= 200
PART ?= 1/1

.PHONY: power-cuts

power-cuts: all full-test-packages
	@$(MAKE) $(IN_PARALLEL) $(RUNTIME_TEST_BUILD)/diary
	@AMPHIBOX_BUILD='$(abspath $(BUILD))' PYTHONPATH=harness $(PYTHON) -B \
		harness/tests/power_cuts.py --cuts '$(CUTS)' --part '$(PART)'

TEST_FULL_TARGETS += power-cuts
