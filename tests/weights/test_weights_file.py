import json
import sys

import numpy as np
import pytest

from cluie_ros import CluieError
from cluie_ros.weights import BUNDLED, Settings, Weights, load_weights, save_weights, weights_path
from cluie_ros.weights.terms import ANY_USE, NON_COMMERCIAL, UNSTATED, terms_after_training

from support import networks, tools
from support.commands import cluie


def test_a_file_gives_back_what_was_saved(tmp_path):
    weights = networks.small(order="raster")
    save_weights(tmp_path / "w", Weights(weights.settings, weights.tensors, {"step": 3}))
    loaded = load_weights(tmp_path / "w")
    assert (loaded.settings, loaded.training, loaded.digest()) == (weights.settings, {"step": 3}, weights.digest())


def test_our_reader_agrees_with_safetensors():
    from safetensors.numpy import load_file

    ours, theirs = load_weights("research").tensors, load_file(BUNDLED["research"])
    assert ours.keys() == theirs.keys()
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)


def test_the_shipped_weights_say_how_they_were_trained():
    found = {name: (set(load_weights(name).training["pairs"]), load_weights(name).restricted) for name in BUNDLED}
    assert found == {"open": (set(), False), "research": ({"lsui", "uieb"}, True), "photo": ({"lsui", "uieb"}, True)}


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


def test_names_stand_for_the_shipped_files_unless_a_file_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [weights_path(name) for name in (None, "", "open")] == [BUNDLED["open"]] * 3
    assert [weights_path(name) for name in ("Open", "photo")] == [BUNDLED["open"], BUNDLED["photo"]]
    save_weights(tmp_path / "open", networks.small())
    assert load_weights("open").digest() == networks.small().digest()


def test_each_set_states_its_terms_and_open_saw_no_real_pair():
    research, free = load_weights("research"), load_weights("open")
    assert (research.terms, free.terms) == (NON_COMMERCIAL, ANY_USE)
    assert free.training["pairs"] == {}
    # The result of the leg before, which saw no pair either.
    assert free.training["started_from"] == "d9210bcd781d07af7ae68017009416316c4ee0066337ed845e9e4999b13e511d"
    assert research.settings == Settings(levels="fenced")
    assert f"weights open (terms: {ANY_USE})" in cluie("doctor", "--only", "weights", "--weights", "open")


@pytest.mark.parametrize(("weights", "said"), [(None, ""), ("photo", f"weights photo (terms: {NON_COMMERCIAL})\n")])
def test_restricted_terms_reach_the_screen_from_python(weights, said):
    assert tools.run(sys.executable, "-c", f"import cluie_ros; cluie_ros.Enhancer('cpu', {weights!r})") == said


@pytest.mark.parametrize(
    ("inherited", "sets", "stated", "expected"),
    [
        (NON_COMMERCIAL, ["mine"], ANY_USE, NON_COMMERCIAL),
        (ANY_USE, ["UIEB"], "", NON_COMMERCIAL),
        (ANY_USE, ["mine"], "", UNSTATED),
        (NON_COMMERCIAL, [], "ours alone", f"{NON_COMMERCIAL}; and ours alone"),
    ],
)
def test_training_never_widens_terms(inherited, sets, stated, expected):
    assert terms_after_training(inherited, sets, stated) == expected


def test_only_a_file_with_fenced_levels_needs_the_newer_format(tmp_path):
    for levels, version in ((None, b"1"), ("fenced", b"2")):
        save_weights(tmp_path / "w", networks.small(levels=levels))
        assert b'"version":"%s"' % version in (tmp_path / "w").read_bytes()
