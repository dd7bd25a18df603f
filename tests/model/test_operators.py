"""The references against the equations, and the SIMD kernels against the references."""

import cv2
import numpy as np
import pytest
from hypothesis import given, strategies

torch = pytest.importorskip("torch")

from cluie_ros.deploy.parity import features, patterns, spiral
from cluie_ros.kernels.native import operators
from cluie_ros.model import ops, reference

from support.images import gap


def wkv_inputs(tokens, channels=8, batch=1, keys=3.0):
    generator = torch.Generator().manual_seed(tokens)
    k = keys * (2 * torch.rand(batch, tokens, channels, generator=generator) - 1)
    v = torch.randn(batch, tokens, channels, generator=generator)
    order = torch.stack([torch.randperm(tokens, generator=generator) for _ in range(batch)]).int()
    return k, v, torch.linspace(-3, 5, channels).exp() / tokens, order


def test_wkv_of_two_tokens_by_hand():
    k, v = torch.tensor([[[0.0], [np.log(3)]]]).float(), torch.tensor([[[10.0], [2.0]]])
    y = ops.wkv(k, v, torch.tensor([np.log(2)]).float(), torch.tensor([[1, 0]], dtype=torch.int32))
    assert y.flatten().tolist() == pytest.approx([(1.5 * 2 + 10) / 2.5, 2.0], abs=1e-4)


@pytest.mark.parametrize("keys", [3.0, 80.0])
def test_the_wkv_reference_is_equation_8(keys):
    k, v, w, order = wkv_inputs(150, batch=2, keys=keys)
    doubles = k.double(), v.double(), w.double(), order
    assert gap(reference.wkv(*doubles), reference.wkv_direct(*doubles)) < 1e-9


@pytest.mark.parametrize("keys", [3.0, 80.0])
@pytest.mark.parametrize(("tokens", "channels"), [(1, 1), (2, 8), (63, 5), (65, 24), (4099, 13), (307_200, 4)])
def test_wkv(tokens, channels, keys):
    k, v, w, order = wkv_inputs(tokens, channels, keys=keys)
    assert gap(ops.wkv(k, v, w, order), reference.wkv(k.double(), v.double(), w, order)) < 1e-3


def test_wkv_keeps_a_small_decay_beside_large_keys():
    k, _, w, order = wkv_inputs(307_200, 4, keys=0.5)
    v = torch.zeros_like(k).index_copy(1, order[0].long(), torch.linspace(-1, 1, 307_200)[None, :, None].expand_as(k))
    assert gap(ops.wkv(k + 79, v, w, order), reference.wkv((k + 79).double(), v.double(), w, order)) < 1e-3


def gradients(function, *inputs):
    leaves = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    result = function(*leaves)
    weights = torch.randn(result.shape, generator=torch.Generator().manual_seed(0)).to(result.dtype)
    return torch.autograd.grad(result, [x for x in leaves if x.requires_grad], weights)


@pytest.mark.parametrize(("tokens", "keys"), [(1, 3.0), (70, 3.0), (200, 80.0)])
def test_wkv_gradients(tokens, keys):
    k, v, w, order = wkv_inputs(tokens, 11, 2, keys)
    expected = gradients(reference.wkv_direct, k.double(), v.double(), w.double(), order)
    for ours, theirs in zip(gradients(ops.wkv, k, v, w, order), expected, strict=True):
        assert gap(ours, theirs) < 1e-3 * max(1, theirs.abs().max())


@pytest.mark.parametrize("bad", [-1, 5])
def test_wkv_refuses_an_order_that_points_outside(bad):
    k, v, w, order = wkv_inputs(5)
    order[0, 2] = bad
    with pytest.raises(Exception, match="order"):
        ops.wkv(k, v, w, order)


def test_dmlp_by_hand():
    x, weight = torch.tensor([0.0, 3.0, 9.0]).view(1, 1, 3, 1), torch.ones(1, 3, 3)
    dark = np.array([1.5, 4.0, 6.0])  # means over the pixels that exist
    expected = np.array([0, 3, 9]) + 0.5 * (1 - (dark - 1.5) / 4.5) * np.array([3, 12, 12])
    assert gap(reference.dmlp(x, weight, 0.5).flatten(), expected) < 1e-4


@pytest.mark.parametrize("window", [3, 5, 7])
@pytest.mark.parametrize("shape", [(1, 1, 1, 8), (2, 2, 9, 3), (1, 37, 45, 24)])
def test_dmlp_and_its_gradients(shape, window):
    inputs = features(shape), features((1, shape[3], window, window), 1)[0] / window, torch.tensor(0.7)
    doubles = [x.double() for x in inputs]
    assert gap(ops.dmlp(*inputs), reference.dmlp(*doubles)) < 1e-4
    for ours, theirs in zip(gradients(ops.dmlp, *inputs), gradients(reference.dmlp, *doubles), strict=True):
        assert gap(ours, theirs) < 1e-3 * max(1, theirs.abs().max())


def test_reorder_by_hand():
    kinds = torch.tensor([[0, 0, 0, 1], [1, 1, 0, 1], [0, 1, 1, 1], [0, 1, 0, 0]])
    order = reference.trace(kinds, torch.tensor([1, 0]))
    assert order.tolist() == [3, 4, 5, 7, 9, 10, 11, 13, 0, 1, 2, 6, 8, 12, 14, 15]


def test_components_are_opencvs():
    for labels in (torch.randint(3, (40, 33), generator=torch.Generator().manual_seed(0)), spiral(41).long()):
        firsts = reference.components(labels).numpy()
        for label in labels.unique():
            mask = (labels == label).numpy()
            count, theirs = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)
            ours = firsts[mask.ravel()]
            assert len(set(zip(ours, theirs[mask], strict=True))) == len(set(ours)) == count - 1


def check_stages(x, clusters, ties=False):
    """Each stage on the kernel's own result of the one before."""
    order, labels, ranks = (torch.from_numpy(part[0]).long() for part in operators.reorder(x.numpy(), clusters))
    assert sorted(order.tolist()) == list(range(labels.numel()))
    assert torch.equal(order, reference.trace(labels, ranks).long())
    if not ties:
        assert (labels == reference.cluster(x[0], clusters)).double().mean() > 0.995
        assert torch.equal(ranks[labels], reference.rank_clusters(x[0], labels, clusters)[labels])


@pytest.mark.parametrize("clusters", [1, 4, 8, 32])
@pytest.mark.parametrize("shape", [(1, 1, 1, 8), (1, 1, 5, 8), (1, 37, 45, 13), (1, 256, 256, 24)])
def test_reorder(shape, clusters):
    check_stages(features(shape), clusters)


@pytest.mark.parametrize("name", [*patterns(), "nan"])
def test_reorder_of_awkward_patterns(name):
    x = patterns().get(name, torch.full((1, 9, 9, 8), torch.nan))
    check_stages(x, 8, ties=True)
    assert sorted(reference.reorder(x)[0].tolist()) == list(range(x[0, ..., 0].numel()))


@pytest.mark.parametrize("name", ["spiral", "checkerboard", "rings"])
def test_the_awkward_patterns_come_through_k_means(name):
    x = patterns()[name]
    labels = operators.reorder(x.numpy()).labels[0]
    assert np.array_equal(labels == labels[0, 0], (x[0] == x[0, 0, 0]).all(dim=-1))


@given(*(strategies.integers(1, high) for high in (24, 24, 12, 32, 1000)))
def test_any_order_is_a_permutation(height, width, channels, clusters, seed):
    check_stages(features((1, height, width, channels), seed).round(), clusters, ties=True)


def test_a_batch_is_its_images_one_by_one():
    x = features((3, 20, 24, 8))
    assert torch.equal(ops.reorder(x), torch.cat([ops.reorder(each[None]) for each in x]))
