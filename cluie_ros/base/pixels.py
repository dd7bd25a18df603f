"""Resizing, and the order of the channels."""

import cv2

from cluie_ros.base.arrays import Array, Pixels


def swap_red_blue(image: Array) -> Pixels:
    # OpenCV 4.5 misreads the strides of one colour pixel.
    swapped: Array = image[..., 2::-1].copy() if image.shape[:2] == (1, 1) else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    return swapped


def resize(image: Array, width: int, height: int, interpolation: int) -> Array:
    if image.shape[:2] == (height, width):
        return image
    if image.shape[:2] == (1, 1):  # as above
        return image.repeat(height, axis=0).repeat(width, axis=1)
    return cv2.resize(image, (width, height), interpolation=interpolation)


def resize_area(image: Array, width: int, height: int) -> Array:
    return resize(image, width, height, cv2.INTER_AREA)
