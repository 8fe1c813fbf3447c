# Linters and pytest, at the versions in harness/requirements.txt.

VENV := $(BUILD)/venv
VENV_STAMP := $(VENV)/requirements.txt
PYTEST_OPTIONS ?=
PYTEST = AMPHIBOX_BUILD='$(abspath $(BUILD))' $(VENV)/bin/python -B -m pytest $(PYTEST_OPTIONS)

HAND_WRITTEN_C = $(sort $(shell find examples harness hypervisor-glue include runtime -name '*.[ch]'))

$(VENV_STAMP): harness/requirements.txt
	$(PYTHON) -m venv --clear $(VENV)
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	cp $< $@

.PHONY: lint-python lint-format pytest pytest-as-built pytest-slow

lint-python: $(VENV_STAMP)
	$(VENV)/bin/ruff check --no-cache .
	$(VENV)/bin/ruff format --no-cache --diff .
	$(VENV)/bin/python -m mypy --strict --cache-dir=$(BUILD)/mypy

lint-format:
	@clang-format --dry-run --Werror $(HAND_WRITTEN_C)
	@echo "clang-format: $(words $(HAND_WRITTEN_C)) files are in order"

pytest: build-tests
pytest pytest-as-built:
	$(PYTEST) -m 'not slow'

pytest-slow: build-tests
	$(PYTEST) -m slow

TEST_PRODUCTS += $(VENV_STAMP)
TEST_FULL_TARGETS += pytest-slow
