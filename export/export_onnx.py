#!/usr/bin/env python3
"""Export CLUIE as an ONNX file. See --help."""

import sys

try:
    from cluie_ros.cli.main import main_of
except ModuleNotFoundError as error:
    sys.exit(f"error: {error.name} is not installed for this Python; source your workspace, or run `pip install .`")

sys.exit(main_of("export_onnx"))
