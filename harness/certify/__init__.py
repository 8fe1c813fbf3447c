"""Runs the checks of an image and writes its certificate. See docs/certified.md."""
