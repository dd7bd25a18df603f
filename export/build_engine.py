#!/usr/bin/env python3
"""Build the plugins and a TensorRT engine, check them on this GPU, and store them for the node. See --help."""

import sys

from checkout import run

sys.exit(run("build_engine", needs_kernels=True))
