"""Score the weights on folders of images, beside the raw images and a plain stretch."""

import argparse
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.console.arguments import add_overwrite, ranged
from cluie_ros.base.console.table import print_table, write_json
from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import make_record
from cluie_ros.cli import options, score_charts, score_compare, score_labelled, score_paper, score_vehicle
from cluie_ros.enhancer import Enhancer, spread
from cluie_ros.io.image_files.images import check_suffix, list_files
from cluie_ros.io.video_files.videos import READABLE
from cluie_ros.metrics import classical, labelled, learned, quality
from cluie_ros.metrics.real_charts import LABELS, read_labels
from cluie_ros.metrics.scoring import Items, Method, Results, Scored, find_sets, means, score_each
from cluie_ros.weights import BUNDLED, load_weights
from cluie_ros.weights.file import weights_label

PEERS: dict[str, Method] = {
    "raw": lambda rgb: rgb,
    "stretch": classical.stretch,
    "clahe": classical.stretch_and_clahe,
    "clahe3": classical.clahe,
    "stretch+clahe3": lambda rgb: classical.stretch_and_clahe(rgb, 3.0),
}
METHODS = (*PEERS, "cluie")
VEHICLE_SIZE, UNSET = 128, 0
DIGITS = {"psnr": 2, "mse": 1}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folders",
        nargs="+",
        type=Path,
        help=f"of images, of pairs (input/ and reference/), or of such folders; of charts, with a {LABELS}; and for "
        "--vehicle, videos and labelled images",
    )
    add("--reference", type=Path, help="references of the same names, for one folder of images")
    add("--resize", type=options.size, default=256, help="side to resize images to first, or native (default: 256)")
    add("--methods", nargs="+", choices=METHODS, help="(default: raw, stretch and, with no --compare, cluie)")
    add("--compare", nargs="+", action="extend", metavar="NAME=WEIGHTS_OR_FOLDER", help="several weights, or results")
    add("--csv", type=Path, help="write a row for each image here")
    add("--sheet", type=Path, help="write a contact sheet here, as .jpg or .png")
    add("--paper", action="store_true", help="the paper's Tables I and II, for whichever of its sets are there")
    add("--vehicle", action="store_true", help="measure what matters on a vehicle: fittings, lamps, water, markers")
    add("--blocks", type=Path, metavar="IMAGE", help="with --vehicle: code a pan across it, and measure the blocks")
    add("--learned", action="store_true", help="MUSIQ and NIMA too, through the 'learned' extra")
    add("--json", type=Path, help="write the scores here too")
    add_overwrite(parser)
    options.add_enhancer(
        parser, "native", f"by default native, the network alone, or {VEHICLE_SIZE} for charts and --vehicle"
    )
    for name in ("snow", "denoise"):
        add(f"--{name}", type=ranged(float, 0, 1), default=1.0, help="for --vehicle on a video (default: 1)")
    parser.set_defaults(size=UNSET)


def _is_for_charts(arguments: argparse.Namespace) -> bool:
    return not arguments.vehicle and any(map(score_charts.has_labels, arguments.folders))


def _labelled(arguments: argparse.Namespace) -> list[Path]:
    return list(filter(labelled.scorer_for, arguments.folders)) if arguments.vehicle else []


def _check(arguments: argparse.Namespace) -> None:
    if _is_for_charts(arguments) and len(arguments.folders) > 1:
        raise CluieError(f"a folder with a {LABELS} has measures of its own; score it alone")
    if arguments.reference and len(arguments.folders) > 1:
        raise CluieError("--reference goes with one folder; put input/ and reference/ in each folder instead")
    own_measures = (
        "--vehicle" if arguments.vehicle else f"a folder with a {LABELS}" if _is_for_charts(arguments) else ""
    )
    if own_measures and any(getattr(arguments, name) for name in ("reference", "learned", "csv", "sheet", "paper")):
        raise CluieError(
            f"{own_measures} has measures of its own; leave out --reference, --learned, --csv, --sheet and --paper"
        )
    if arguments.blocks and not arguments.vehicle:
        raise CluieError("--blocks is one of the vehicle's measures; add --vehicle")
    if arguments.sheet:
        check_suffix(arguments.sheet)
    atomic.prepare_outputs([arguments.csv, arguments.sheet, arguments.json], arguments.overwrite)


def _find(arguments: argparse.Namespace) -> tuple[dict[str, Items], list[Path]]:
    """The sets of images, and the videos."""
    sets: dict[str, Items] = {}
    videos: list[Path] = []
    for path in arguments.folders:
        if path in _labelled(arguments):
            continue
        files = (list_files(path, recursive=True) if path.is_dir() else [path]) if arguments.vehicle else []
        videos += (clips := [file for file in files if file.suffix.lower() in READABLE and file.is_file()])
        if not (found := {} if clips and path.is_file() else find_sets(path, arguments.reference)) and not clips:
            raise CluieError(f"{path} holds no images")
        sets |= {f"{path}: {name}" if name in sets else name: items for name, items in found.items()}
    if arguments.paper and not (sets := {name: items for name, items in sets.items() if score_paper.paper_name(name)}):
        raise CluieError("no folder is named for a set of the paper's: UIEB, LSUI, EUVP, C60, Seathru or UCCS")
    return sets, videos


def _default_methods(arguments: argparse.Namespace) -> list[str]:
    baselines = ["raw", "stretch", "clahe"] if _is_for_charts(arguments) else ["raw", "stretch"]
    if _labelled(arguments) or arguments.blocks:
        baselines = ["raw", "clahe3", "stretch", "stretch+clahe3"]
    return baselines if arguments.compare else [*baselines, "cluie"]


def _default_size(arguments: argparse.Namespace) -> int | None:
    return VEHICLE_SIZE if arguments.vehicle or _is_for_charts(arguments) else None


class _Contenders:
    def __init__(self, arguments: argparse.Namespace, sets: dict[str, Items]) -> None:
        names = arguments.methods or _default_methods(arguments)
        self.compared = score_compare.entries(arguments.compare or (), names)
        self.methods: dict[str, Method | Results] = {}
        self.enhancers: dict[str, Enhancer] = {}
        self.sources: dict[str, str] = {}  # what each of ours, or of the user's, stands for
        size = arguments.size if arguments.size != UNSET else _default_size(arguments)
        for name, given in (dict.fromkeys(names, arguments.weights) | self.compared).items():
            if name in PEERS and name not in self.compared:
                self.methods[name] = PEERS[name]
            elif name in self.compared and given.lower() not in BUNDLED and Path(given).expanduser().is_dir():
                if arguments.vehicle:
                    raise CluieError(f"--vehicle draws on each image, so it can't score the finished ones in {given}")
                self.methods[name], self.sources[name] = Results(Path(given).expanduser(), sets), f"the folder {given}"
            else:
                enhancer = options.open_enhancer(argparse.Namespace(**vars(arguments) | {"weights": given}), size)
                self.enhancers[name], self.methods[name] = enhancer, enhancer.enhance
                self.sources[name] = weights_label(given) if enhancer.backend else enhancer.summary

    def describe(self) -> dict[str, object]:
        """Prints what each name stands for, and gives the same for the JSON file."""
        for name, source in self.sources.items():
            is_network = name in self.enhancers and self.enhancers[name].backend
            print(f"{name} is the weights {source}." if is_network else f"{name} is {source}.")
        return {
            "enhancer": next((each.summary for each in self.enhancers.values()), None),
            "weights": {name: each.weights for name, each in self.enhancers.items()},
        }


def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
    report: dict[str, object] = {"version": 1, "enhancer": None, "weights": {}, "sets": {}}
    report |= _run_charts(arguments) if _is_for_charts(arguments) else _run_sets(arguments)
    if arguments.json:
        write_json(arguments.json, report)


def _run_charts(arguments: argparse.Namespace) -> dict[str, object]:
    (folder,) = arguments.folders
    labels = read_labels(folder)
    contenders = _Contenders(arguments, {folder.resolve().name: list(labels)})
    return {"charts": score_charts.score_charts(labels, contenders.methods), **contenders.describe()}


def _run_sets(arguments: argparse.Namespace) -> dict[str, object]:
    sets, videos = _find(arguments)
    report: dict[str, object] = {}
    has_labels = bool(_labelled(arguments) or arguments.blocks)
    if sets or has_labels:
        contenders = _Contenders(arguments, sets)
        if has_labels:
            methods = {name: each for name, each in contenders.methods.items() if callable(each)}
            report["labelled"] = score_labelled.score_labelled(_labelled(arguments), arguments.blocks, methods)
        if sets:
            scores = _score(arguments, sets, contenders, report)
            report["sets"] = {name: {"pictures": len(sets[name]), "scores": each} for name, each in scores.items()}
        report |= contenders.describe()
    if sets and videos:
        print()
    if videos:
        report["clips"] = score_vehicle.score_clips(videos, arguments.snow, arguments.denoise)
    return report


def _score(
    arguments: argparse.Namespace, sets: dict[str, Items], contenders: _Contenders, report: dict[str, object]
) -> score_vehicle.Scores:
    if arguments.vehicle:
        scores = score_vehicle.score_sets(
            sets, {name: each for name, each in contenders.methods.items() if callable(each)}
        )
        score_vehicle.print_scores(sets, scores)
        return scores
    side, models = (
        256 if arguments.resize == "auto" else arguments.resize,
        learned.LearnedScores() if arguments.learned else None,
    )
    rows: dict[str, list[Scored]] = {}
    for name, items in sets.items():
        shown = spread(range(len(items)), score_compare.SHEET_ROWS) if arguments.sheet else []
        rows[name] = [
            each._replace(images=score_compare.tiles(each.images) if number in shown else {})
            for number, each in enumerate(score_each(name, items, contenders.methods, side, models))
        ]
    scores = {name: means([each.scores for each in scored]) for name, scored in rows.items()}
    report |= {"resize": side, "variants": _print_scores(sets, scores, side)}
    if contenders.compared:
        report["differences"] = score_compare.differences(rows, list(contenders.compared))
    if arguments.paper:
        given = {"cluie": arguments.weights} | contenders.compared
        networks = {
            name: (each, load_weights(given[name])) for name, each in contenders.enhancers.items() if each.backend
        }
        report["costs"] = score_paper.print_tables(sets, scores, networks)
    if arguments.csv:
        score_compare.write_csv(arguments.csv, rows, contenders.sources)
    if arguments.sheet:
        methods = {name: each.method for name, each in contenders.enhancers.items()}
        record = make_record({}, {"methods": methods, "resize": side}, ", ".join(Path(name).name for name in sets))
        score_compare.write_sheet(arguments.sheet, rows, record)
    return scores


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
    print_table(["set", "method", "images", *map(str.upper, variants)], rows, text_columns=2)
    print(f"\nImages {f'resized to {side}x{side} by area' if side else 'at their own size'}.")
    for name, text in variants.items():
        print(f"{name.upper()}: {text}")
    return variants
