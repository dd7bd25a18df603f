"""The network in torch, its operators and their plain references."""

from cluie_ros.model import ops, reference
from cluie_ros.model.network import Cluie

__all__ = ["Cluie", "ops", "reference"]
