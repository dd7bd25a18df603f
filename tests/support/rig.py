"""The real node, with a camera before it and subscribers behind it. Frames go one at a time, so no test is timed."""

import dataclasses
import time

from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image

from cluie_ros.io.messages import Decoder, from_ros, header_of
from cluie_ros.loopback.child import Child, ros_arguments
from cluie_ros.loopback.harness import ENHANCER
from cluie_ros.loopback.probe import Probe, to_ros
from cluie_ros.loopback.waiting import wait_until

from support import messages
from support.images import gap, scene

SCENE = scene()
INTERVAL = 1 / 30


def rgb_of(message):
    return Decoder().decode(from_ros(message, f"sensor_msgs/msg/{type(message).__name__}"))[0].frame().rgb()


class Rig:
    def __init__(self, arguments, parameters):
        self.probe = Probe()
        self.child = Child(ENHANCER, [*ros_arguments(self.probe.namespace, parameters), *arguments])

    def wait(self, condition, what):
        wait_until(condition, what, 60, self.child.check)
        return condition()

    def listen(self, kind, topic, qos=50):
        """The list that the messages go into, once the node's publisher is there."""
        heard = []
        subscription = self.probe.listen(kind, topic, heard.append, qos)
        self.wait(lambda: self.probe.node.count_publishers(subscription.topic_name), topic)
        return heard

    def camera(self, topic="image_raw", output="enhanced/image", kind=Image, qos=5):
        return Camera(self, self.probe.publisher(kind, topic, qos), self.listen(Image, output))

    def status(self, about="image_raw"):
        name = about if about == "network" else f"{self.probe.namespace}/{about}"
        return self.wait(lambda: self.probe.diagnostics.get(f"enhancer: {name}"), "diagnostics")

    def figures(self, about="image_raw"):
        return {pair.key: pair.value for pair in self.status(about).values}

    def await_status(self, words, about="image_raw"):
        self.wait(lambda: words in self.status(about).message, f"diagnostics that say '{words}'")

    def call(self, kind, service, **request):
        client = self.probe.node.create_client(kind, f"enhancer/{service}")
        self.wait(client.service_is_ready, service)
        for _ in range(10):  # a reply is lost if the server hasn't found the new client yet
            future, deadline = client.call_async(kind.Request(**request)), time.monotonic() + 3
            self.wait(lambda: future.done() or time.monotonic() > deadline, "a reply")  # noqa: B023
            if future.done():
                break
        return future.result()

    def set(self, name, value):
        change = Parameter(name, value=value).to_parameter_msg()
        return self.call(SetParameters, "set_parameters", parameters=[change]).results[0]

    def close(self):
        self.child.close()
        self.probe.close()


class Camera:
    def __init__(self, rig, publisher, heard):
        self.publisher, self.heard, self.seconds, self._rig = publisher, heard, 100.0, rig

    def send(self, message):
        self.seconds += INTERVAL
        self.publisher.publish(sent := to_ros(dataclasses.replace(message, header=messages.header(self.seconds))))
        return sent

    def connect(self, message=None):
        """Sends until something comes back."""
        del self.heard[:]

        def answered():
            if self.heard:
                return True
            self.send(message or messages.image(SCENE))
            time.sleep(INTERVAL)
            return False

        self._rig.wait(answered, "a first frame")
        return self

    def exchange(self, message):
        """The node's answer to this very frame; if it goes missing, the test fails."""
        wanted = header_of(self.send(message))
        return self._rig.wait(lambda: next((m for m in self.heard[-3:] if header_of(m) == wanted), None), "the frame")

    def show(self, image=SCENE, encoding="rgb8"):
        time.sleep(INTERVAL / 2)
        return rgb_of(self.exchange(messages.image(image, encoding)))

    def show_until(self, condition, what, image=SCENE, encoding="rgb8"):
        """Every answer on the way."""
        shown, deadline = [self.show(image, encoding)], time.monotonic() + 60
        while not condition(shown[-1]):
            assert time.monotonic() < deadline, f"waited for {what}; the node said:\n{self._rig.child.output()}"
            shown.append(self.show(image, encoding))
        return shown

    def settle(self, image=SCENE, encoding="rgb8"):
        """Until the image is enhanced and has stopped changing."""
        recent = []

        def steady(answer):
            recent.append(answer)
            return gap(answer, image) > 8 and len(recent) > 6 and gap(answer, recent[-7]) == 0

        return self.show_until(steady, "a steady enhanced image", image, encoding)

    def until_raw(self):
        return self.show_until(lambda answer: gap(answer, SCENE) == 0, "the raw image")
