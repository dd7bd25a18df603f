"""Score the weights on folders of pictures, beside the raw pictures and a plain stretch."""

import argparse
from pathlib import Path

from cluie_ros.base.console.table import print_table, write_json
from cluie_ros.base.errors import CluieError
from cluie_ros.cli import options, score_vehicle
from cluie_ros.metrics import classical, learned, quality
from cluie_ros.metrics.scoring import Items, Method, find_sets, score_set

METHODS = ("raw", "stretch", "clahe", "cluie")
VEHICLE_SIZE, UNSET = 128, 0
DIGITS = {"psnr": 2, "mse": 1}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", type=Path, help="of pictures, of pairs (input/ and reference/), or of such folders")
    add("--reference", type=Path, help="references of the same names, for one folder of pictures")
    add("--resize", type=options.size, default=256, help="side to resize pictures to first, or native (default: 256)")
    add(
        "--methods", nargs="+", choices=METHODS, default=["raw", "stretch", "cluie"], help="raw scores them as they are"
    )
    add("--vehicle", action="store_true", help="measure what matters on a vehicle: fittings, lamps, water, markers")
    add("--learned", action="store_true", help="MUSIQ and NIMA too, through the 'learned' extra")
    add("--json", type=Path, help="write the scores here too")
    options.add_enhancer(parser, "native", f"by default native, the network alone, or {VEHICLE_SIZE} with --vehicle")
    parser.set_defaults(size=UNSET)


def run(arguments: argparse.Namespace) -> None:
    if arguments.reference and len(arguments.folders) > 1:
        raise CluieError("--reference goes with one folder; put input/ and reference/ in each folder instead")
    if arguments.vehicle and (arguments.reference or arguments.learned):
        raise CluieError("--vehicle has measures of its own; leave out --reference and --learned")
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
    size = arguments.size if arguments.size != UNSET else VEHICLE_SIZE if arguments.vehicle else None
    enhancer = options.open_enhancer(arguments, size) if "cluie" in arguments.methods else None
    if enhancer:
        available["cluie"] = enhancer.enhance
    methods = {name: available[name] for name in arguments.methods}
    report: dict[str, object] = {"version": 1, "enhancer": enhancer.summary if enhancer else None}
    if arguments.vehicle:
        scores = score_vehicle.score_sets(sets, methods)
        score_vehicle.print_scores(sets, scores)
    else:
        models = learned.LearnedScores() if arguments.learned else None
        scores = {name: score_set(name, items, methods, side, models) for name, items in sets.items()}
        report |= {"resize": side, "variants": _print_scores(sets, scores, side)}
    if arguments.json:
        report["sets"] = {name: {"pictures": len(sets[name]), "scores": each} for name, each in scores.items()}
        write_json(arguments.json, report)


def _print_scores(sets: dict[str, Items], scores: score_vehicle.Scores, side: int | None) -> dict[str, str]:
    """Gives the variant of each measure that was taken."""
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
    return variants
