"""Runs Frama-C on the units of proofs/frama-c, and judges its output. See docs/frama-c.md."""
