"""The networks that can be trained: the size that each starts at, and the task that teaches it."""

from typing import Any

from ultraled_cli.lab.simulate.shots import SensorSource
from ultraled_cli.lab.train.tasks.black import BlackTask
from ultraled_cli.lab.train.tasks.coarse import CoarseTask
from ultraled_cli.lab.train.tasks.denoiser import DenoiserTask
from ultraled_cli.lab.train.tasks.light import LightTask
from ultraled_cli.lab.train.tasks.paper import PaperDenoiserTask, PaperRatioTask
from ultraled_cli.lab.train.tasks.photo import PhotoDenoiserTask
from ultraled_cli.lab.train.tasks.ratio import RatioTask
from ultraled_cli.lab.train.tasks.rise import RiseTask
from ultraled_cli.lab.train.tasks.task import Task
from ultraled_cli.lab.train.tasks.tone import ToneTask
from ultraled_cli.nets.black import BlackMeter
from ultraled_cli.nets.coarse import CoarseDenoiser
from ultraled_cli.nets.denoiser import BayerDenoiser, GeneralDenoiser
from ultraled_cli.nets.finisher import PhotoDenoiser
from ultraled_cli.nets.light import LightNet
from ultraled_cli.nets.model import Model
from ultraled_cli.nets.paper import PaperDenoiser, PaperRatioNet
from ultraled_cli.nets.ratio import RatioNet
from ultraled_cli.nets.rise import Rise
from ultraled_cli.nets.tone import ToneMeter

FAST_LEVELS = [[16, 0, 1, 32], [32, 1, 1, 48], [48, 2, 0, 64]]
BEST_LEVELS = [[48, 0, 1, 48, 3], [64, 1, 1, 64, 3], [96, 2, 0, 96, 3]]
LEVELS = {
    "coarse": [[16, 1, 1], [32, 1, 1], [48, 1, 1], [64, 1, 0]],
    "bayer": FAST_LEVELS,
    "general": FAST_LEVELS,
    "light": [[16, 0, 1, 16], [24, 0, 1, 24], [32, 1, 1, 32], [40, 1, 1, 40], [48, 2, 0]],
    "ratio": [[16, 0, 1], [24, 0, 1], [32, 0, 1], [32, 1, 0]],
    "photo": [[24, 0, 1], [32, 1, 1], [48, 1, 1], [64, 1, 0]],
}
WIDTHS = {"black": 48, "paper_ratio": 16, "paper_denoiser": 16, "rise": 232, "tone": 48}


def architecture(part: str, *, best: bool, width: int | None) -> dict[str, Any]:
    if part == "black":
        return {"width": WIDTHS[part], "doubts": True}
    if part in WIDTHS:
        return {"width": width or WIDTHS[part]}
    return {"levels": BEST_LEVELS if best and part in ("bayer", "general") else LEVELS[part]}


def task_for(part: str, model: Model, camera: SensorSource | None, teachers: list[Model]) -> Task:
    """The task trains `model`'s own network for `part`, and holds the others frozen."""
    match part:
        case "black":
            return BlackTask(model.get(BlackMeter), camera)
        case "coarse":
            return CoarseTask(model.get(CoarseDenoiser), camera)
        case "bayer":
            taught = [teacher.get(BayerDenoiser) for teacher in teachers]
            return DenoiserTask(model.get(BayerDenoiser), model.get(CoarseDenoiser), camera, taught)
        case "general":
            return DenoiserTask(model.get(GeneralDenoiser), model.get(CoarseDenoiser), camera)
        case "light":
            return LightTask(model.get(LightNet))
        case "ratio":
            return RatioTask(
                model.get(RatioNet), model.get(CoarseDenoiser), model.get(BayerDenoiser), camera
            )
        case "paper_ratio":
            return PaperRatioTask(model.get(PaperRatioNet), camera)
        case "paper_denoiser":
            return PaperDenoiserTask(model.get(PaperDenoiser), model.get(PaperRatioNet), camera)
        case "rise":
            return RiseTask(model.get(Rise))
        case "tone":
            return ToneTask(model.get(ToneMeter))
        case _:
            return PhotoDenoiserTask(model.get(PhotoDenoiser))
