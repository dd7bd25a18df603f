"""Small drivers for the parts of cluie_ros.stream."""

import time

from cluie_ros.io.messages import Decoder, EncodedFrame, FrameMeta, Header
from cluie_ros.stream.camera_thread import CameraThread
from cluie_ros.stream.result import Estimate, FrameResult, Origin, Sink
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
    return CameraThread("camera", InferenceScheduler(), [Calling(publish)], decoder or Decoder())


def encoded(codec, data, pts, key, **more):
    return EncodedFrame(Header(round(pts * 1e9), ""), codec, data, pts, key, **more)


def result_of(frame, **more):
    return FrameResult(frame, frame, FrameMeta(Header(0), time.monotonic()), **more)
