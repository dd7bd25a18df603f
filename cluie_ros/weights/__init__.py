"""Weights: one safetensors file with its format version, the network's settings and how it was trained."""

from cluie_ros.weights.file import BUNDLED, Weights, describe_weights, load_weights, save_weights, weights_path
from cluie_ros.weights.settings import Levels, Settings

__all__ = [
    "BUNDLED",
    "Levels",
    "Settings",
    "Weights",
    "describe_weights",
    "load_weights",
    "save_weights",
    "weights_path",
]
