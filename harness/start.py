#!/usr/bin/python3 -IS
"""Becomes bin/amphibox in the build folder, whose lib/ holds the package."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(os.path.realpath(__file__)), "..", "lib"))

from amphibox.cli import main

sys.exit(main())
