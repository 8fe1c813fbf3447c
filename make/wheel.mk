# The Python package as it is installed: the command's modules, and under built/ every other product.

STAGED := $(BUILD)/staged
BUNDLED = $(patsubst $(BUILD)/%,%,$(filter-out $(BUILD)/bin/amphibox,$(PRODUCTS)))

.PHONY: staged wheel wheel-as-built

staged: products
	rm -rf $(STAGED)
	cp -R $(BUILD)/lib/amphibox $(STAGED)
	find $(STAGED) -name __pycache__ -prune -exec rm -r {} +
	mkdir $(STAGED)/built
	cd $(BUILD) && cp -R --parents $(BUNDLED) $(abspath $(STAGED))/built
	scripts/collect-licences $(STAGED)/built/licences $(KERNEL_DIRECTORY)

wheel: build-packages
	@scripts/install-packages python3-venv ca-certificates
	@$(MAKE) $(IN_PARALLEL) wheel-as-built

wheel-as-built: staged $(VENV_STAMP)
	AMPHIBOX_STAGED=$(abspath $(STAGED)) $(VENV)/bin/python -B -m hatchling build \
		--target wheel --directory $(BUILD)/dist

TEST_PRODUCTS += staged
