"""The weights, and one image through the back end that would run them."""

import contextlib
from collections.abc import Iterator

from cluie_ros.backends import BACKENDS, open_first
from cluie_ros.tools.doctor.finding import Finding, Setup
from cluie_ros.water.dive import drawn_images
from cluie_ros.weights import describe_weights, load_weights, weights_path


def check(setup: Setup) -> Iterator[Finding]:
    weights = load_weights(setup.weights)
    yield Finding("ok", f"{weights_path(setup.weights)} is whole ({weights.digest()[:16]})")
    if not weights.restricted:  # or loading them has said it
        yield Finding("note", describe_weights(setup.weights, weights))
    opened = open_first(list(BACKENDS) if setup.backend == "auto" else [setup.backend], weights, setup.size or "auto")
    with contextlib.closing(opened.backend) as backend:
        assert opened.size is not None
        backend.run(drawn_images(opened.size, opened.size)[0])
    yield Finding("ok", f"an image went through back end {backend.name} ({backend.detail}) at size {opened.size}")
