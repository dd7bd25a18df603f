#!/usr/bin/env python3
"""Export CLUIE as an ONNX file. See --help."""

import sys

from checkout import run

sys.exit(run("export_onnx", needs_kernels=False))
