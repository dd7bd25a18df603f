"""The equations in plain torch."""

from cluie_ros.backends.base import Backend
from cluie_ros.base.arrays import Floats, Pixels, to_floats
from cluie_ros.base.errors import require_module
from cluie_ros.base.orders import Orders
from cluie_ros.weights import Weights


class ReferenceBackend(Backend):
    name = "reference"
    default_size = 128

    def __init__(self, weights: Weights, size: int | None, threads: int, device: str | None = None) -> None:
        require_module("torch", "pip install '.[train]'")
        import torch

        from cluie_ros.model import Cluie

        torch.set_num_threads(threads)
        self._device = torch.device(device or "cpu")
        self._network = Cluie.from_weights(weights).to(self._device)
        self.detail = f"torch {torch.__version__} on {self._device}"

    def _run(self, rgb: Pixels) -> Floats:
        import torch

        from cluie_ros.model import ops

        with torch.inference_mode(), ops.plain():
            image = torch.from_numpy(to_floats(rgb)).to(self._device).permute(2, 0, 1)[None]
            enhanced: Floats = self._network(image)[0].permute(1, 2, 0).contiguous().cpu().numpy()
        return enhanced

    def follow(self, rgb: Pixels, orders: Orders) -> Floats:
        import torch

        from cluie_ros.model import ops

        with ops.following([torch.tensor(order, dtype=torch.int32, device=self._device)[None] for order in orders]):
            return self._run(rgb)
