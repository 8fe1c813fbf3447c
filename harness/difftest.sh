#!/bin/sh
# Becomes bin/amphibox-difftest in the build folder, whose venv/ has Hypothesis.
build=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
export AMPHIBOX_BUILD="$build" PYTHONPATH="$build/difftest/harness"
exec "$build/venv/bin/python" -B -P -m amphibox.difftest "$@"
