"""CSDR, Eq. 2 to 7. The stages take one image; every tie goes to the lowest index."""

import math

import torch
from torch import Tensor

SAMPLE_TARGET = 1024
LLOYD_STEPS = 4
ALPHA = 0.5


@torch.no_grad()
def reorder(x: Tensor, clusters: int = 8) -> Tensor:
    """(B, H, W, C) features to the (B, N) order in which their tokens are visited."""
    orders = []
    for features in x:
        labels = cluster(features, clusters)
        orders.append(trace(labels, rank_clusters(features, labels, clusters)))
    return torch.stack(orders)


def _means(values: Tensor, labels: Tensor, clusters: int) -> tuple[Tensor, Tensor]:
    """Each cluster's mean, and whether it has any member."""
    members = torch.nn.functional.one_hot(labels, clusters).to(values.dtype).T
    counts = members.sum(dim=1, keepdim=True)
    return members @ values / counts.clamp(min=1), counts[:, 0] > 0


def cluster(x: Tensor, clusters: int) -> Tensor:
    """Eq. 2 and 3: (H, W, C) features to (H, W) labels."""
    height, width, _ = x.shape
    z = x.double() / (x.double().norm(dim=-1, keepdim=True) + 1e-6)
    stride = math.ceil(math.sqrt(height * width / SAMPLE_TARGET))
    sample = z[::stride, ::stride].flatten(0, 1)
    centres, alive = _means(sample, torch.arange(len(sample), device=x.device) * clusters // len(sample), clusters)

    def nearest(points: Tensor) -> Tensor:
        distances = torch.cdist(points, centres, compute_mode="donot_use_mm_for_euclid_dist")
        return distances.masked_fill(~alive, torch.inf).argmin(dim=1)

    for _ in range(LLOYD_STEPS):
        means, held = _means(sample, nearest(sample), clusters)
        centres = torch.where(held[:, None], means, centres)
    return nearest(z.flatten(0, 1)).view(height, width)


def _coordinates(labels: Tensor) -> tuple[Tensor, Tensor]:
    tokens = torch.arange(labels.numel(), device=labels.device)
    return tokens % labels.shape[1], tokens // labels.shape[1]


def rank_clusters(x: Tensor, labels: Tensor, clusters: int) -> Tensor:
    """Eq. 4 to 6: each cluster's place in the trajectory. Those with no tokens come last."""
    height, width = labels.shape
    column, row = _coordinates(labels)
    p = torch.stack([column.double() / max(width - 1, 1), row.double() / max(height - 1, 1)], dim=1)
    semantic, held = _means(x.double().flatten(0, 1), labels.flatten(), clusters)  # Eq. 4
    spatial, _ = _means(p, labels.flatten(), clusters)
    lengths = semantic.norm(dim=1)
    cosine = semantic @ semantic.T / torch.outer(lengths, lengths).clamp(min=1e-12)
    relation = ALPHA * cosine + (1 - ALPHA) * torch.exp(-(spatial[:, None] - spatial).norm(dim=-1))  # Eq. 5
    relation = (relation * torch.outer(held, held)).triu(diagonal=1)
    relation = (relation + relation.T).cpu()  # once per pair, so that R is exactly symmetric

    unvisited = held.nonzero().flatten().tolist()
    path, scores = [], relation.sum(dim=1)
    while unvisited:  # Eq. 6
        path.append(unvisited.pop(int(scores[unvisited].argmax())))
        scores = relation[path[-1]]
    path += (~held).nonzero().flatten().tolist()
    return torch.tensor(path, device=x.device).argsort()


def components(labels: Tensor) -> Tensor:
    """For each token, the first token of its 4-connected component."""
    tokens = torch.arange(labels.numel(), device=labels.device).view_as(labels)
    across, down = labels[:, 1:] == labels[:, :-1], labels[1:] == labels[:-1]
    a = torch.cat([tokens[:, 1:][across], tokens[1:][down]])
    b = torch.cat([tokens[:, :-1][across], tokens[:-1][down]])
    first = tokens.flatten()
    while not torch.equal(first[a], first[b]):
        first = first.scatter_reduce(0, torch.maximum(first[a], first[b]), torch.minimum(first[a], first[b]), "amin")
        while not torch.equal(first, first[first]):
            first = first[first]
    return first


def trace(labels: Tensor, ranks: Tensor) -> Tensor:
    """Eq. 7: by cluster, then by the component's centroid, then by its first token, then in raster order."""
    first = components(labels)
    column, row = _coordinates(labels)

    def total(values: Tensor) -> Tensor:
        return torch.zeros_like(first).index_add(0, first, values)[first]

    size = total(torch.ones_like(first))
    centroid = total(row) // size * labels.shape[1] + total(column) // size
    count = labels.numel()
    return ((ranks[labels.flatten()] * count + centroid) * count + first).argsort(stable=True).int()
