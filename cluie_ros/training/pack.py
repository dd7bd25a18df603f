"""`python -m cluie_ros.training.pack DATA OUT`: a copy of a data set small enough to send to a GPU machine."""

import argparse
import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2

from cluie_ros.base import atomic
from cluie_ros.base.console.arguments import protect_input, ranged
from cluie_ros.base.console.outcome import conclude
from cluie_ros.base.errors import CluieError
from cluie_ros.base.pixels import swap_red_blue
from cluie_ros.base.system import available_cores
from cluie_ros.io.image_files.pairs import Pair
from cluie_ros.training.data import load_data

log = logging.getLogger("cluie_ros.training.pack")  # also when it runs as __main__

SIDE, QUALITY = 256, 90


def pack(source: Path, target: Path, megabytes: float) -> None:
    """Validation is kept whole. The training sets take turns, so that a small one is the last to be thinned."""
    if target.exists():
        raise CluieError(f"{target} exists; remove it, or choose another name")
    protect_input(source, target, folder_too=True)
    data = load_data([source], [], SIDE, False, available_cores())
    queue = [(-1, "val", name, pair) for name, pairs in data.validation.items() for pair in pairs]
    queue += [(place, "train", name, pair) for name, pairs in data.train.items() for place, pair in enumerate(pairs)]
    queue.sort(key=lambda entry: entry[0])

    def encode(pair: Pair) -> list[bytes]:
        """The files themselves where they are smaller, which spares them a second compression."""
        options = [cv2.IMWRITE_WEBP_QUALITY, QUALITY]
        fresh = [cv2.imencode(".webp", swap_red_blue(image), options)[1].tobytes() for image in data.images(pair)]
        own = [pair.raw.read_bytes(), pair.reference.read_bytes()]
        return min(own, fresh, key=lambda both: sum(map(len, both))) if pair.raw.suffix == ".webp" else fresh

    room, kept = megabytes * 1e6, 0
    with atomic.staged(target) as draft, ThreadPoolExecutor(available_cores()) as pool:
        for (_, split, name, pair), files in zip(queue, pool.map(encode, (e[3] for e in queue)), strict=True):
            if (room := room - sum(map(len, files))) < 0:
                pool.shutdown(cancel_futures=True)
                break
            for side, content in zip(("input", "reference"), files, strict=True):
                (draft / split / name / side).mkdir(parents=True, exist_ok=True)
                (draft / split / name / side / f"{pair.raw.stem}.webp").write_bytes(content)
            kept += split == "train"
        if not kept:
            raise CluieError(f"{megabytes:g} MB holds no training pair beside the validation set; raise --megabytes")
    log.info("wrote %s, with %d of the %d training pairs", target, kept, sum(map(len, data.train.values())))


def main() -> int:
    parser = argparse.ArgumentParser(description="Copy a data set at 256x256, thinned to fit a size.")
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--megabytes", type=ranged(float, 0.001), default=45.0, help="(default: 45)")
    arguments = parser.parse_args()
    return conclude(lambda: pack(arguments.data, arguments.output, arguments.megabytes))


if __name__ == "__main__":
    sys.exit(main())
