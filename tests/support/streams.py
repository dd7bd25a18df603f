"""Small drivers for the parts of cluie_ros.stream."""

import math
from fractions import Fraction

from cluie_ros.correction.grid import IDENTITY
from cluie_ros.io.messages import Decoder, EncodedFrame, Header
from cluie_ros.stream.camera import CameraPipeline
from cluie_ros.stream.result import CorrectionState, Estimate, FrameResult, Origin, Sink
from cluie_ros.stream.scheduler import InferenceScheduler
from cluie_ros.stream.stream import Controls


def accept(temporal, correction, epoch, time, controls):
    temporal.accept(Estimate(correction, Origin.NETWORK, time), epoch, controls)


def scheduler_of(worker, **controls):
    scheduler = InferenceScheduler()
    scheduler.configure(worker, Controls(**controls))
    return scheduler


class Calling(Sink):
    def __init__(self, publish):
        self.publish = publish


def levels_camera(publish, decoder=None):
    return CameraPipeline("camera", InferenceScheduler(), [Calling(publish)], decoder or Decoder())


def encoded(codec, data, pts, key, **more):
    return EncodedFrame(Header(round(pts * 1e9), ""), codec, data, pts, key, **more)


def result_of(frame):
    return FrameResult(frame, Header(0, ""), IDENTITY, CorrectionState.RAW, math.inf, Fraction(1), 0.0)
