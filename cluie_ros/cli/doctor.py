"""The check before a dive: versions, processor, weights, plugins, engine, DDS profile and camera."""

import argparse
import importlib
from collections.abc import Iterator

from cluie_ros.backends import CHOICES
from cluie_ros.base.console.arguments import ranged
from cluie_ros.base.errors import CluieError
from cluie_ros.base.limits import MAX_SIZE, MIN_SIZE
from cluie_ros.cli import options
from cluie_ros.tools.doctor.finding import Finding, Setup

CHECKS = ("versions", "processor", "weights", "plugins", "engine", "dds", "camera")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--topic", help="the camera's topic, which must then be there (default: every camera that is)")
    add("--seconds", type=ranged(float, 0.1, 600), default=3.0, help="to listen to a camera (default: 3)")
    add("--backend", choices=CHOICES, default="auto", help="one that must work")
    add("--size", type=ranged(int, MIN_SIZE, MAX_SIZE), default=0, help="the node's size, if you set it")
    add("--only", nargs="+", choices=CHECKS, default=CHECKS)
    options.add_weights(parser)


def _findings(name: str, setup: Setup) -> Iterator[Finding]:
    try:
        yield from importlib.import_module(f"cluie_ros.tools.doctor.{name}").check(setup)
    except CluieError as error:
        yield Finding("FAILED", str(error))
    except Exception as error:  # the other checks still have their say
        yield Finding("FAILED", f"the check itself broke ({error!r}); mend what failed above, or report this")


def run(arguments: argparse.Namespace) -> int:
    setup = Setup(arguments.backend, arguments.weights, arguments.size, arguments.topic, arguments.seconds)
    levels = []
    for name in arguments.only:
        for finding in _findings(name, setup):
            print(f"{finding.level:8}{name}: {finding.text}", flush=True)
            levels.append(finding.level)
    print(f"failures: {levels.count('FAILED')}, warnings: {levels.count('warning')}")
    return int("FAILED" in levels)
