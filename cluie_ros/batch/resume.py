"""Tells which outputs an earlier run has finished, and refuses to replace any other."""

import logging
import os
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import differences, read_record
from cluie_ros.io.bags.files import bag_files
from cluie_ros.io.completeness import is_whole
from cluie_ros.io.dive_folder import strays_in_bag

log = logging.getLogger(__name__)

NAMED_CONFLICTS = 5


def is_finished(output: Path, record: str) -> bool:
    return os.path.lexists(output) and not _conflict(output, record) and _is_whole(output)


def _is_whole(output: Path) -> bool:
    return all(map(is_whole, bag_files(output) or [output]))


def _conflict(output: Path, record: str) -> str:
    """Why an output that exists is not the one that this run would write."""
    found = read_record(next(iter(bag_files(output)), output))
    if found is None:
        return "has no record of cluie_ros"
    changed = differences(found, record)
    return f"was made with other {' and '.join(changed)}" if changed else ""


class Outputs:
    """Claim every output, `check`, and then write those that aren't `finished`."""

    def __init__(self, overwrite: bool) -> None:
        self.overwrite = overwrite
        self.finished: set[Path] = set()
        self._present: set[Path] = set()
        self.claimed: list[Path] = []
        self._conflicts: list[str] = []

    def claim(self, output: Path, record: str, is_bag: bool = False) -> None:
        if self._is_taken(output, is_bag):
            if conflict := _conflict(output, record):
                self.refuse(output, conflict)
            elif _is_whole(output):
                self.finished.add(output)
            else:
                log.info("%s was cut short, and is made again", output)

    def claim_copy(self, output: Path, same: bool) -> None:
        """`same` is whether it holds the right bytes already."""
        if self._is_taken(output, False):
            if same:
                self.finished.add(output)
            else:
                self.refuse(output, "differs from the input's")

    def refuse(self, output: Path, conflict: str) -> None:
        self._conflicts.append(f"{output} exists, and {conflict}")

    def may_replace(self, output: Path) -> bool:
        """Not one that has appeared since it was claimed."""
        return self.overwrite or output in self._present

    def _is_taken(self, output: Path, is_bag: bool) -> bool:
        self.claimed.append(output)
        if output.is_dir() and (not is_bag or strays_in_bag(output) or any(output.glob(".*"))):
            raise CluieError(f"{output} is a folder with other files in it, and is never replaced; choose another")
        empty_folder = output.is_dir() and not any(output.iterdir())
        if os.path.lexists(output) and not empty_folder:
            self._present.add(output)
        return output in self._present and not self.overwrite

    def check(self) -> None:
        if self._conflicts:
            named = self._conflicts[:NAMED_CONFLICTS]
            if more := len(self._conflicts) - len(named):
                named.append(f"so do {more} more")
            remedy = "a file is never replaced unasked, so choose another output, or add --overwrite"
            raise CluieError(f"{'; '.join(named)}. Nothing was written: {remedy}")
        atomic.prepare_folders(self.claimed)
