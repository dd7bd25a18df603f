#!/usr/bin/env python3
"""Build the plugins and a TensorRT engine, check them on this GPU, and store them for the node. See --help."""

import sys

try:
    from cluie_ros.cli.main import main_of
except ModuleNotFoundError as error:
    sys.exit(f"error: {error.name} is not installed for this Python; source your workspace, or run `pip install .`")

sys.exit(main_of("build_engine"))
