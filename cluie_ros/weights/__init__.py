"""Weights: one safetensors file with its format version, the network's settings and how it was trained."""

from cluie_ros.weights.file import SHIPPED, Weights, load_weights, save_weights
from cluie_ros.weights.settings import Levels, Settings

__all__ = ["SHIPPED", "Levels", "Settings", "Weights", "load_weights", "save_weights"]
