"""Score the weights on folders of pictures, beside the raw pictures and a plain stretch."""

import argparse
from pathlib import Path

from cluie_ros.cli import options
from cluie_ros.cli.table import print_table, write_json
from cluie_ros.errors import CluieError
from cluie_ros.metrics import classical, learned, quality
from cluie_ros.metrics.scoring import Items, Method, find_sets, score_set

METHODS = ("raw", "stretch", "clahe", "cluie")
DIGITS = {"psnr": 2, "mse": 1}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", type=Path, help="of pictures, of pairs (input/ and reference/), or of such folders")
    add("--reference", type=Path, help="references of the same names, for one folder of pictures")
    add("--resize", type=options.size, default=256, help="side to resize pictures to first, or native (default: 256)")
    add(
        "--methods", nargs="+", choices=METHODS, default=["raw", "stretch", "cluie"], help="raw scores them as they are"
    )
    add("--learned", action="store_true", help="MUSIQ and NIMA too, through the 'learned' extra")
    add("--json", type=Path, help="write the scores here too")
    options.add_enhancer(parser, "native", "native, the default, is the network alone")


def run(arguments: argparse.Namespace) -> None:
    if arguments.reference and len(arguments.folders) > 1:
        raise CluieError("--reference goes with one folder; put input/ and reference/ in each folder instead")
    sets: dict[str, Items] = {}
    for folder in arguments.folders:
        if not (found := find_sets(folder, arguments.reference)):
            raise CluieError(f"{folder} holds no pictures")
        sets |= {f"{folder}: {name}" if name in sets else name: items for name, items in found.items()}
    side = 256 if arguments.resize == "auto" else arguments.resize
    available: dict[str, Method] = {
        "raw": lambda rgb: rgb,
        "stretch": classical.stretch,
        "clahe": classical.stretch_and_clahe,
    }
    enhancer = options.open_enhancer(arguments, arguments.size) if "cluie" in arguments.methods else None
    if enhancer:
        available["cluie"] = enhancer.enhance
    methods = {name: available[name] for name in arguments.methods}
    models = learned.LearnedScores() if arguments.learned else None
    scores = {name: score_set(name, items, methods, side, models) for name, items in sets.items()}

    measured = {measure for by_method in scores.values() for each in by_method.values() for measure in each}
    variants = {name: text for name, text in (quality.VARIANTS | learned.VARIANTS).items() if name in measured}
    rows = [
        [
            name,
            method,
            str(len(sets[name])),
            *(f"{each[m]:.{DIGITS.get(m, 3)}f}" if m in each else "" for m in variants),
        ]
        for name, by_method in scores.items()
        for method, each in by_method.items()
    ]
    print_table(["set", "method", "pictures", *map(str.upper, variants)], rows, text_columns=2)
    print(f"\nPictures {f'resized to {side}x{side} by area' if side else 'at their own size'}.")
    for name, text in variants.items():
        print(f"{name.upper()}: {text}")
    if arguments.json:
        report = {
            "version": 1,
            "resize": side,
            "enhancer": enhancer.summary if enhancer else None,
            "variants": variants,
        }
        write_json(
            arguments.json, report | {"sets": {n: {"pictures": len(sets[n]), "scores": s} for n, s in scores.items()}}
        )
