"""Every instruction set, and the sanitizers, against the build in use, which other tests hold to the references."""

import contextlib
import itertools
import platform
from unittest import mock

import numpy as np
import pytest

from cluie_ros.base.frame import BT709, Planes, masked, yuv_matrix
from cluie_ros.base.mask import Mask
from cluie_ros.base.orders import require_permutations
from cluie_ros.correction import cleaning, detail, fitting
from cluie_ros.correction import grid as correction
from cluie_ros.kernels.native import library, network, operators
from cluie_ros.weights import Levels

from support import networks, tools
from support.images import gap, noisy, psnr, scene
from support.remote import RemoteKernels

AVX2 = ["-mavx2", "-mfma"] if "avx2" in library.instruction_sets() else []
BUILDS = {  # compiler, flags, emulator
    "neon": ("aarch64-linux-gnu-g++", ["-O2"], ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]),
    "asan and ubsan": ("g++", ["-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", *AVX2], []),
    # This one has AVX-512's tiling too, which few machines could test otherwise.
    "tsan": ("g++", ["-O1", "-fsanitize=thread", "-DCLUIE_FORCE_WIDE", *AVX2], ["setarch", platform.machine(), "-R"]),
}


def raising(contrast):
    return detail.Detail(contrast, 1.0, np.array([0.4, 0.3, 0.3, 0.3, 0.1, 0, 1], np.float32))


def results(traced=None):
    """Every kernel, on sizes that are no multiple of any tile, with several threads.

    The networks follow the token orders in `traced`, an earlier result.
    """
    rng, found = np.random.default_rng(0), {}
    for width, sides in ((8, [(1, 1), (45, 35), (9, 18)]), (24, [(21, 10)])):
        weights = networks.small(width=width, levels=Levels() if width == 8 else "fenced")
        with contextlib.closing(network.Network(weights, 3)) as net:
            for size in sides:
                name, image = f"network {width} {size}", noisy(scene(*size), 3)
                own = net.trace(image)
                require_permutations(own.orders)
                found[name] = own._replace(enhanced=net.follow(image, traced[name].orders)) if traced else own
    k, v, grad = rng.normal(size=(3, 2, 331, 13)).astype(np.float32)
    order = np.array([rng.permutation(331) for _ in range(2)], np.int32)
    found["wkv"], shares = operators.wkv(25 * k, v, np.linspace(0, 0.1, 13), order, 3)
    found |= zip("kvw", operators.wkv_backward(v, found["wkv"], shares, grad, order), strict=True)
    x = rng.normal(size=(2, 19, 23, 11)).astype(np.float32)
    found["order"] = operators.reorder(x, 5, 3).order
    for window in (3, 5, 7):
        weight = rng.normal(size=(11, window, window))
        found[f"dmlp {window}"] = operators.dmlp(x, weight, 0.7, 3)
        found |= {f"dmlp {window} {n}": g for n, g in enumerate(operators.dmlp_backward(x, weight, 0.7, x))}
    for shape, extra_bits in (((49, 67, 3), 0), ((725, 721), 0), ((50, 53), 2)):
        planes = (rng.integers(90, 99, (2, *shape)) + 70 * (rng.random((2, *shape)) < 0.01)) << extra_bits
        planes = planes.astype(np.uint16 if extra_bits else np.uint8)
        now, past = (cleaning.Sketch.of(each, extra_bits, 3) for each in planes)
        flow = rng.normal(0, 9, (*now.coarse.shape, 2)).astype(np.float32)
        motions, ceilings = cleaning.tile_motions(flow, now, shape), cleaning.find_snow(now, past, flow, 3)
        found[f"cleaned {shape}"] = cleaned = cleaning.denoise(*planes, extra_bits, motions, (400, 200), None, 3)[0]
        cleaning.remove_snow(cleaned, extra_bits, now.factor, ceilings, 1, 3)
    small = noisy(scene(32, 32), 3)
    found["fit"] = correction.fit(small, np.sqrt(small / np.float32(255)))
    for width, height in ((1, 1), (7, 3), (131, 77), (43, 171)):
        frame = correction.Frame(noisy(scene(width + 5, height), 9)[:, :width])
        found[f"shrink {width}"] = correction.shrink(frame, 16)
        found[f"levels {width}"] = correction.levels_correction(frame.pixels)
        found[f"apply {width}"] = correction.apply(frame, found["fit"])
        covered = masked(frame, Mask(boxes=np.array([[0.5, 0.3, 0.5, 0.2]])))
        found[f"masked {width}"] = correction.apply(covered, found["fit"])
        found[f"noise {width}"] = detail.judge_noise(covered)
        for contrast, shape in itertools.product((0, 0.1, 1), (frame.shape, frame.pixels.shape)):
            out = [np.empty(shape, np.uint8)]
            found[f"detail {contrast} {shape}"] = detail.rendered(covered, found["fit"], raising(contrast), out).pixels
        for halved in (True, False):
            planes = masked(Planes.of(frame, yuv_matrix(BT709, False), halved), covered.mask)
            deep = Planes(
                tuple(4 * each.astype(np.uint16) for each in planes.planes), yuv_matrix(BT709, False, 10), 1023
            )
            found[f"small planes {width} {halved}"] = correction.shrink(planes, 16)
            for each in (planes, deep):
                mapped = correction.apply_planes(each, found["fit"]).planes
                found |= {f"plane {n} {width} {halved} {each.peak}": plane for n, plane in enumerate(mapped)}
                raised = detail.rendered(each, found["fit"], raising(1)).planes
                found |= {f"raised {n} {width} {halved} {each.peak}": plane for n, plane in enumerate(raised)}
    tall = correction.Frame(noisy(scene(40, 600), 1))
    with mock.patch.multiple(detail, threads_for=lambda shape: 3, shift_for=lambda shape: 1):
        found["detail on threads"] = detail.rendered(tall, found["fit"], raising(1)).pixels
    return found


def check(found, expected):
    assert np.array_equal(found["order"], expected["order"])
    for name, values in expected.items():
        if name.startswith("network"):
            assert psnr(found[name].enhanced, values.enhanced) > 80, name
        else:
            assert gap(found[name], values) <= (1 if values.dtype.kind == "u" else 1e-3 * np.abs(values).max()), name


@pytest.mark.parametrize("name", ["baseline", "avx2", "avx512"])
def test_an_instruction_set(name, monkeypatch):
    if name not in library.instruction_sets():
        pytest.skip(f"this processor doesn't run {name}")
    expected, forced = results(), library.open_build(name)
    for module in (library, network):
        monkeypatch.setattr(module, "library", lambda: forced)
    check(results(expected), expected)


@pytest.mark.builds
@pytest.mark.parametrize("name", BUILDS)
def test_a_build_in_another_process(name, tmp_path, monkeypatch):
    compiler, flags, emulator = BUILDS[name]
    for needed in (compiler, *emulator[:1]):
        tools.program(needed)
    command = [compiler, "-std=c++17", "-pthread", "-fno-math-errno", "-ffp-contract=fast", "-Wno-psabi", *flags]
    sources = [*(tools.ROOT / "plugins/cpu").glob("*.cpp"), tools.ROOT / "tests/kernels/remote.cpp"]
    tools.run(*command, "-rdynamic", *tools.compile_each(command, sources, tmp_path), "-ldl", "-o", tmp_path / "remote")
    in_another_process([*emulator, tmp_path / "remote"], monkeypatch)


def in_another_process(command, monkeypatch):
    expected = results()
    with contextlib.closing(RemoteKernels(command)) as remote:
        for module in (network, operators, correction, detail, fitting, cleaning):
            monkeypatch.setattr(module, "call", remote.call)
        monkeypatch.setattr(network, "library", lambda: remote)
        check(results(expected), expected)
