"""The network in torch, and the cpu back end against it."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from cluie_ros import CluieError, Enhancer
from cluie_ros.backends import open_backend
from cluie_ros.backends.cpu import CpuBackend
from cluie_ros.base.arrays import to_pixels
from cluie_ros.base.pixels import resize_area
from cluie_ros.deploy.verification import parity
from cluie_ros.io.image_files.images import list_images, read_image
from cluie_ros.kernels.native.library import has_integer_products
from cluie_ros.model import Cluie
from cluie_ros.model.network import stretch
from cluie_ros.weights import BUNDLED, Levels, load_weights, save_weights

from support import networks, tools
from support.images import flat, gap, noisy, psnr, scene

VARIANTS = [
    *({"order": order} for order in ("raster", "no_intra_cluster", "random_clusters")),
    *({"local": local} for local in ("q_shift", "local_only", "dark_only")),
    {"clusters": 4},
    {"windows": (5, 5, 5, 5)},
]


def backend(name, weights, threads=1):
    return open_backend(name, weights, None, threads).backend


def test_it_has_the_papers_size():
    def millions(network):
        return sum(parameter.numel() for parameter in network.parameters()) / 1e6

    assert millions(Cluie()) == pytest.approx(4.39, rel=0.015)
    assert millions(Cluie(local="q_shift")) == pytest.approx(4.29, rel=0.015)


@pytest.mark.parametrize(
    "changes", [{}, {"levels": None}, {"levels": "fenced"}, {"width": 24}, {"clusters": 3, "windows": (7, 3, 5, 3)}]
)
@pytest.mark.parametrize(("width", "height"), [(1, 1), (7, 3), (64, 64), (45, 83)])
def test_cpu_is_the_reference(changes, width, height):
    weights, image = networks.small(**changes), noisy(scene(width, height), 3)
    assert parity([image], [backend("cpu", weights).trace(image)], backend("reference", weights)) > 80


def test_a_trace_is_the_ordinary_run_and_its_orders_are_followed():
    cpu, image = backend("cpu", networks.small()), noisy(scene(45, 83), 3)
    enhanced, orders = cpu.trace(image)
    assert np.array_equal(enhanced, cpu.run(image))
    assert np.array_equal(enhanced, cpu.follow(image, orders))
    raster = [np.sort(order) for order in orders]
    assert psnr(enhanced, cpu.follow(image, raster)) < 50
    assert psnr(cpu.follow(image, raster), backend("reference", networks.small(order="raster")).run(image)) > 80


@pytest.mark.parametrize("name", ["cpu", "reference"])
def test_orders_that_do_not_fit_the_network_are_refused(name):
    image = noisy(scene(16, 16), 3)
    orders = backend("cpu", networks.small()).trace(image).orders
    for wrong in (orders[:-1], orders[::-1], [*orders, orders[0]]):
        with pytest.raises(CluieError, match="order"):
            backend(name, networks.small()).follow(image, wrong)


@pytest.mark.parametrize("weights", BUNDLED)
def test_the_shipped_weights_on_cpu_and_reference(weights):
    cpu, plain = (backend(name, load_weights(weights)) for name in ("cpu", "reference"))
    images = [noisy(scene(*size), 3) for size in ((543, 337), (128, 128), (90, 70), (1, 1))]
    assert parity(images, map(cpu.trace, images), plain) > 80


def test_the_shipped_weights_on_cpu_and_reference_on_real_images():
    cpu, plain = (backend(name, load_weights("research")) for name in ("cpu", "reference"))
    images = [read_image(path) for path in list_images(tools.data("val/uieb/input"))[:3]]
    assert parity(images, map(cpu.trace, images), plain) > 80


@pytest.mark.skipif(not has_integer_products(), reason="needs AVX-512 with VNNI")
class TestIntegerProducts:
    @pytest.mark.parametrize("width", [8, 24, 40])
    @pytest.mark.parametrize("size", [(1, 1), (45, 83)])
    def test_they_differ_from_fp32_by_rounding_alone(self, width, size, monkeypatch):
        weights, image = networks.small(width=width, clusters=1), noisy(scene(*size), 3)
        exact = backend("cpu", weights).run(image)
        monkeypatch.setenv("CLUIE_PRODUCTS", "int16")
        found = backend("cpu", weights).run(image)
        assert 70 < psnr(found, exact) < 160
        assert np.array_equal(found, backend("cpu", weights, 3).run(image))

    @pytest.mark.parametrize("weights", BUNDLED)
    def test_they_cost_under_a_twentieth_of_a_decibel(self, weights):
        scores = []
        pairs = [
            [resize_area(read_image(folder / kind / path.name), 128, 128) for kind in ("input", "reference")]
            for folder in (tools.data("val/uieb"), tools.data("val/lsui"))
            for path in list_images(folder / "input")
        ]
        for integers in (False, True):
            run = CpuBackend(load_weights(weights), 128, 1, integers).run
            scores.append(np.mean([psnr(to_pixels(run(raw)), reference) for raw, reference in pairs]))
        assert abs(scores[0] - scores[1]) < 0.05


def test_threads_and_earlier_sizes_change_no_bit():
    weights, image = networks.small(), noisy(scene(90, 70), 3)
    used = backend("cpu", weights, 3)
    used.run(scene(200, 100))
    assert np.array_equal(used.run(image), backend("cpu", weights).run(image))


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_a_variant_trains_and_runs(changes, tmp_path):
    weights, image = networks.small(**changes), noisy(scene(32, 24), 3)
    network = Cluie.from_weights(weights).train()
    network(torch.from_numpy(image / np.float32(255)).permute(2, 0, 1)[None]).square().mean().backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in network.parameters())
    save_weights(path := tmp_path / "variant.safetensors", network.to_weights())
    result = Enhancer("reference", path, None).enhance(image)
    assert np.array_equal(result, Enhancer("reference", path, None).enhance(image))
    assert gap(result, backend("cpu", networks.small()).run(image) * 255) > 1
    if name := next((name for name in ("order", "local") if name in changes), None):
        with pytest.raises(CluieError, match=f"lacks the variant {name}={changes[name]}"):
            Enhancer("cpu", path)
        assert Enhancer("auto", path).backend.name == "reference"


def test_levels_stretch_a_range_and_leave_a_flat_frame():
    ramp = torch.linspace(0.2, 0.6, 1000).view(1, 1, 10, 100).expand(1, 3, -1, -1)
    assert gap(stretch(ramp, Levels()), (ramp - 0.2) / 0.4) < 0.005
    water = torch.from_numpy(noisy(flat((2, 90, 140)), 1) / np.float32(255)).permute(2, 0, 1)[None]
    assert torch.equal(stretch(water, Levels()), water)
