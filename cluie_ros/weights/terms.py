"""What a set of weights may be used for. Fine-tuning never widens that."""

from collections.abc import Iterable, Mapping
from typing import Any

NON_COMMERCIAL = "non-commercial use only, as they were trained on UIEB"
ANY_USE = "any use, under the MIT licence"
UNSTATED = "the terms of the images that they were trained on"

# The digest of release 0.1's weights. They, and the files that were fine-tuned from them, record no terms.
FIRST_DIGEST = "7c8cf9877c631ed0114c9073cb3cee7ccc994341ed62fdc5a7a6cc34c98b2ab5"


def _holds_uieb(sets: Iterable[str]) -> bool:
    return any("uieb" in name.lower() for name in sets)


def terms_of(training: Mapping[str, Any]) -> str:
    """From a weights file's record of its training."""
    if training.get("terms"):
        return str(training["terms"])
    restricted = training.get("started_from") == FIRST_DIGEST or _holds_uieb(training.get("pairs") or ())
    return NON_COMMERCIAL if restricted else UNSTATED


def terms_after_training(inherited: str | None, sets: Iterable[str], stated: str) -> str:
    """`stated` is what the user says of their own images, and may be empty."""
    parts = inherited.split("; and ") if inherited and inherited != ANY_USE else []
    parts += [NON_COMMERCIAL] * _holds_uieb(sets) + ([stated] if stated else [])
    if len(parts := list(dict.fromkeys(parts))) > 1 and ANY_USE in parts:
        parts.remove(ANY_USE)
    return "; and ".join(parts) or UNSTATED
