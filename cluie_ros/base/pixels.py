"""Resizing, and the order of the channels."""

import cv2

from cluie_ros.base.arrays import Array, Picture


def swap_red_blue(picture: Array) -> Picture:
    # OpenCV 4.5 misreads the strides of one colour pixel.
    swapped: Array = (
        picture[..., 2::-1].copy() if picture.shape[:2] == (1, 1) else cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
    )
    return swapped


def resize(picture: Array, width: int, height: int, interpolation: int) -> Array:
    if picture.shape[:2] == (height, width):
        return picture
    if picture.shape[:2] == (1, 1):  # as above
        return picture.repeat(height, axis=0).repeat(width, axis=1)
    return cv2.resize(picture, (width, height), interpolation=interpolation)


def resize_area(picture: Array, width: int, height: int) -> Array:
    return resize(picture, width, height, cv2.INTER_AREA)
