# Frama-C, on each unit of the tables in proofs/frama-c. See docs/frama-c.md.

FRAMA_C := $(BUILD)/frama-c
FRAMA_C_TABLES := $(wildcard proofs/frama-c/*.toml)
FRAMA_C_UNITS := $(shell sed -n 's/^\[\([a-z0-9-]*\)\]$$/\1/p' $(FRAMA_C_TABLES))
FRAMA_C_RESULTS := $(FRAMA_C_UNITS:%=$(FRAMA_C)/%.json)
FRAMA_C_STEP = PYTHONPATH=harness $(PYTHON) -B -m frama_c

TEST_TARGETS += frama-c

.PHONY: frama-c frama-c-units

frama-c: frama-c-packages
	@$(MAKE) $(IN_PARALLEL) $(FRAMA_C)/summary.json
	@$(FRAMA_C_STEP) page $(FRAMA_C)/units.md
	@cmp -s $(FRAMA_C)/units.md docs/frama-c-units.md || \
		{ echo "Stale: docs/frama-c-units.md (run 'make frama-c-units')" >&2; exit 1; }
	@echo 'Frama-C proved every goal: $(FRAMA_C)/summary.json has the counts'

frama-c-units:
	@$(FRAMA_C_STEP) page docs/frama-c-units.md

$(FRAMA_C)/why3.conf: make/packages.mk
	@mkdir -p $(@D)
	@why3 --config=$@ config detect > $@.log 2>&1

$(FRAMA_C_RESULTS): $(wildcard harness/frama_c/*.py) | $(FRAMA_C)/why3.conf
	@rm -f $@ $(FRAMA_C)/summary.json
	@$(FRAMA_C_STEP) unit $@

$(FRAMA_C)/summary.json: $(FRAMA_C_RESULTS) $(FRAMA_C_TABLES) $(wildcard extracted/c/*.c)
	@$(FRAMA_C_STEP) summary $@

-include $(FRAMA_C_RESULTS:.json=.d)
