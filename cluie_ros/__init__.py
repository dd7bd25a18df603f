"""Live underwater image enhancement with CLUIE."""

import importlib
import sys
from typing import TYPE_CHECKING

from cluie_ros import moved
from cluie_ros.base.errors import CluieError
from cluie_ros.base.version import VERSION

if TYPE_CHECKING:
    from cluie_ros.enhancer import Enhancer

__all__ = ["CluieError", "Enhancer"]
__version__ = VERSION

sys.meta_path.insert(0, moved.Finder())


def __getattr__(name: str) -> object:
    # Imported on first use, so that the node has its signal handlers in place before NumPy loads.
    if name == "Enhancer":
        from cluie_ros.enhancer import Enhancer

        return Enhancer
    if name in moved.MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
