"""Parses the command line and hands it to a subcommand."""

import argparse
import importlib
from collections.abc import Sequence

from cluie_ros.cli.outcome import conclude

COMMANDS = ("enhance", "evaluate", "score", "explain", "train", "demo")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="cluie", description="Underwater image enhancement with CLUIE.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"cluie_ros.cli.{name}")
        subparser = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(subparser)
        subparser.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    return conclude(lambda: arguments.run(arguments))
