"""Parses the command line and hands it to a subcommand."""

import argparse
import importlib
import sys
from collections.abc import Sequence

import cluie_ros
from cluie_ros.base.console.outcome import conclude

COMMANDS = ("stream", "enhance", "calibrate", "evaluate", "score", "explain", "train", "bench", "doctor", "demo")


def _configure(parser: argparse.ArgumentParser, name: str) -> None:
    module = importlib.import_module(f"cluie_ros.cli.{name}")
    parser.description = module.__doc__
    module.configure(parser)
    parser.set_defaults(run=module.run)


def main(argv: Sequence[str] | None = None) -> int:
    def command() -> int | None:
        parser = argparse.ArgumentParser(prog="cluie", description="Underwater image enhancement with CLUIE.")
        parser.add_argument("--version", action="version", version=cluie_ros.__version__)
        commands = parser.add_subparsers(metavar="COMMAND", required=True)
        first = (sys.argv[1:] if argv is None else argv)[:1]
        for name in first if first and first[0] in COMMANDS else COMMANDS:  # importing them all would slow each
            _configure(commands.add_parser(name, help=importlib.import_module(f"cluie_ros.cli.{name}").__doc__), name)
        return _run(parser, argv)

    return conclude(command)


def main_of(name: str, argv: Sequence[str] | None = None) -> int:
    """One command as a program of its own, for the scripts in export/."""

    def command() -> int | None:
        parser = argparse.ArgumentParser()
        _configure(parser, name)
        return _run(parser, argv)

    return conclude(command)


def _run(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int | None:
    arguments = parser.parse_args(argv)
    status: int | None = arguments.run(arguments)
    return status
