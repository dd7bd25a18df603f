"""Tells which outputs an earlier run has finished, and refuses to replace any other."""

import os
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.errors import CluieError
from cluie_ros.base.provenance import differences, read_record
from cluie_ros.io.bags.files import bag_files
from cluie_ros.io.dive_folder import strays_in_bag

NAMED_CONFLICTS = 5


def is_finished(output: Path, record: str) -> bool:
    return os.path.lexists(output) and not _conflict(output, record)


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
        self.claimed: list[Path] = []
        self._conflicts: list[str] = []

    def claim(self, output: Path, record: str, is_bag: bool = False) -> None:
        if self._is_taken(output, is_bag):
            self._judge(output, _conflict(output, record))

    def claim_copy(self, output: Path, same: bool) -> None:
        """`same` is whether it holds the right bytes already."""
        if self._is_taken(output, False):
            self._judge(output, "" if same else "differs from the input's")

    def _is_taken(self, output: Path, is_bag: bool) -> bool:
        self.claimed.append(output)
        if output.is_dir() and (not is_bag or strays_in_bag(output) or any(output.glob(".*"))):
            raise CluieError(f"{output} is a folder with other files in it, and is never replaced; choose another")
        empty_folder = output.is_dir() and not any(output.iterdir())
        return os.path.lexists(output) and not self.overwrite and not empty_folder

    def _judge(self, output: Path, conflict: str) -> None:
        if conflict:
            self._conflicts.append(f"{output} exists, and {conflict}")
        else:
            self.finished.add(output)

    def check(self) -> None:
        if self._conflicts:
            named = self._conflicts[:NAMED_CONFLICTS]
            if more := len(self._conflicts) - len(named):
                named.append(f"so do {more} more")
            remedy = "a file is never replaced unasked, so choose another output, or add --overwrite"
            raise CluieError(f"{'; '.join(named)}. Nothing was written: {remedy}")
        atomic.prepare_folders(self.claimed)
