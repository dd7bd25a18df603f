"""The back ends, and the choice between them."""

from cluie_ros.backends.base import Backend
from cluie_ros.backends.choice import BACKENDS, CHOICES, Opened, Size, open_backend, open_first

__all__ = ["BACKENDS", "CHOICES", "Backend", "Opened", "Size", "open_backend", "open_first"]
