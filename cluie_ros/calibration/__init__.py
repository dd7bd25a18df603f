"""Fits a colour matrix to colours that are known: a 24-patch chart's, or a finished image's."""

from cluie_ros.calibration.calibrate import Calibration, Errors, calibrate_image

__all__ = ["Calibration", "Errors", "calibrate_image"]
