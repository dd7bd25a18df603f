import json

import numpy as np
import pytest

from cluie_ros import CluieError
from cluie_ros.weights import SHIPPED, Weights, load_weights, save_weights

from support import networks


def test_a_file_gives_back_what_was_saved(tmp_path):
    weights = networks.small(order="raster")
    save_weights(tmp_path / "w", Weights(weights.settings, weights.tensors, {"step": 3}))
    loaded = load_weights(tmp_path / "w")
    assert (loaded.settings, loaded.training, loaded.digest()) == (weights.settings, {"step": 3}, weights.digest())


def test_our_reader_agrees_with_safetensors():
    from safetensors.numpy import load_file

    ours, theirs = load_weights().tensors, load_file(SHIPPED)
    assert ours.keys() == theirs.keys()
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)


def test_the_shipped_weights_say_how_they_were_trained():
    assert load_weights().training["pairs"].keys() == {"lsui", "uieb"}


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda content: b"", "not safetensors"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\n", "not safetensors"),
        (lambda content: content[:-100], "cut short"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (lambda content: content.replace(b'"version":"1"', b'"version":"9"'), "upgrade cluie_ros"),
        (lambda content: content.replace(b"cluie-weights", b"other-weights"), "not cluie-weights"),
        (lambda content: content.replace(b'width\\": 8', b'width\\":16'), "settings call for"),
        (lambda content: (2).to_bytes(8, "little") + json.dumps([]).encode(), "not safetensors"),
    ],
)
def test_a_damaged_file_is_named_with_the_remedy(spoil, complaint, small_weights, tmp_path):
    (tmp_path / "w").write_bytes(spoil(small_weights.read_bytes()))
    with pytest.raises(CluieError, match=f"{complaint}.*copy it again"):
        load_weights(tmp_path / "w")


def test_nan_weights_are_refused(tmp_path):
    weights = networks.small()
    weights.tensors["head.bias"][0] = np.nan
    save_weights(tmp_path / "w", weights)
    with pytest.raises(CluieError, match=r"NaN or infinity in head\.bias"):
        load_weights(tmp_path / "w")
