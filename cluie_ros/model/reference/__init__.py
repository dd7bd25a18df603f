"""The paper's equations in plain torch, on any device: what every back end is tested against."""

from cluie_ros.model.reference.local import dark_response, depthwise, dmlp, q_shift
from cluie_ros.model.reference.scan import wkv, wkv_direct
from cluie_ros.model.reference.trajectory import cluster, components, rank_clusters, reorder, trace

__all__ = [
    "cluster",
    "components",
    "dark_response",
    "depthwise",
    "dmlp",
    "q_shift",
    "rank_clusters",
    "reorder",
    "trace",
    "wkv",
    "wkv_direct",
]
