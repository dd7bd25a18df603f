"""Live underwater image enhancement with CLUIE."""

from typing import TYPE_CHECKING

from cluie_ros.base.errors import CluieError
from cluie_ros.base.version import VERSION

if TYPE_CHECKING:
    from cluie_ros.enhancer import Enhancer

__all__ = ["CluieError", "Enhancer"]
__version__ = VERSION


def __getattr__(name: str) -> object:
    # Imported on first use, so that the node has its signal handlers in place before NumPy loads.
    if name == "Enhancer":
        from cluie_ros.enhancer import Enhancer

        return Enhancer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
