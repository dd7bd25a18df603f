"""MUSIQ and NIMA, through pyiqa, which fetches their models on first use."""

from cluie_ros.base.arrays import Pixels, to_floats
from cluie_ros.base.errors import CluieError

VARIANTS = {"musiq": "pyiqa's musiq (KonIQ-10k)", "nima": "pyiqa's nima (AVA)"}


class LearnedScores:
    def __init__(self) -> None:
        import pyiqa

        try:
            self._models = {name: pyiqa.create_metric(name) for name in VARIANTS}
        except Exception as error:
            raise CluieError(
                f"pyiqa can't load the MUSIQ and NIMA models ({error}); they are fetched from huggingface.co on "
                "first use, so go online once, or leave out --learned"
            ) from error

    def __call__(self, rgb: Pixels) -> dict[str, float]:
        import torch

        image = torch.from_numpy(to_floats(rgb)).permute(2, 0, 1)[None]
        return {name: float(model(image)) for name, model in self._models.items()}
