import json

import pytest

from support.commands import cluie


@pytest.fixture
def quick(small_weights):
    return "--weights", small_weights, "--size", 32, "--threads", 1


@pytest.fixture
def evaluate(quick, tmp_path):
    """Gives report.json."""

    def evaluate(source, *options):
        cluie("evaluate", source, "-o", tmp_path / "report", "--paced-seconds", 0, *quick, *options)
        return json.loads((tmp_path / "report" / "report.json").read_text())

    return evaluate
