"""Amphibox's command line, and the emulated machines that it runs on."""
