"""Differential tests of the executable model against the generated C and the hypervisor.

Only `amphibox-difftest` imports this package, which needs Hypothesis. See docs/model.md.
"""
