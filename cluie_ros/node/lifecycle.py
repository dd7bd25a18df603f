"""Ties a managed node's transitions to the pipeline."""

import logging
from collections.abc import Callable
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import ManagedEntity, TransitionCallbackReturn

from cluie_ros.base.errors import CluieError

log = logging.getLogger(__name__)


def manage(
    node: Any, configure: Callable[[], None], set_active: Callable[[bool], None], unload: Callable[[], None]
) -> None:
    """`configure` raises CluieError if the network can't be loaded."""

    def end() -> None:
        set_active(False)
        unload()

    def transition(step: Callable[[], None]) -> Callable[[Any], Any]:
        def callback(state: Any) -> Any:
            try:
                step()
            except CluieError as error:
                log.warning("the node can't be configured: %s", error)
                end()
                return TransitionCallbackReturn.FAILURE
            return TransitionCallbackReturn.SUCCESS

        return callback

    entity = ManagedEntity()
    steps = {"configure": configure, "activate": lambda: set_active(True), "deactivate": lambda: set_active(False)}
    for name, step in (steps | dict.fromkeys(("cleanup", "shutdown", "error"), end)).items():
        setattr(entity, f"on_{name}", transition(step))
    node.add_managed_entity(entity)

    # To a transition that its state doesn't allow, rclpy raises and never answers, so a manager would wait for ever.
    service = next(each for each in node.services if each.srv_type is ChangeState)
    change = service.callback

    def answer(request: Any, reply: Any) -> Any:
        try:
            return change(request, reply)
        except RuntimeError as error:
            log.warning("that transition is not possible now: %s", str(error).partition(", at ")[0])
            reply.success = False
            return reply

    service.callback = answer
