"""One `ultraled train` command: choose the starting weights, train some parts, save the model."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import distributed

from ultraled_cli.errors import UsageError
from ultraled_cli.files.write.picture import write_picture
from ultraled_cli.lab.simulate.cameras import find_camera
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.train.checkpoint import migrated_arguments, version_of
from ultraled_cli.lab.train.loop import Report, Run, rank, train
from ultraled_cli.lab.train.recipes import architecture, task_for
from ultraled_cli.lab.train.tasks.task import Task
from ultraled_cli.nets.denoiser import BayerDenoiser, GeneralDenoiser
from ultraled_cli.nets.model import PARTS, Model
from ultraled_cli.pictures import Picture
from ultraled_cli.runtime.device import choose_device, to_pixels
from ultraled_cli.store.folders import shipped_models_folder
from ultraled_cli.store.models import SUFFIX, Header, Method, find_model

FINE_TUNING_RATE, HIGHEST_RATE = 0.25, 1.5
STARTING_MODELS: dict[Method, str] = {"engine": "fast", "paper": "paper", "rise": "rise"}


@dataclass(frozen=True, kw_only=True)
class Request:
    folder: Path
    output: Path
    method: Method
    parts: tuple[str, ...]
    steps: int
    batch: int | None = None
    start: str | None = None
    teachers: Sequence[str] | None = None
    scratch: bool = False
    best: bool = False
    width: int | None = None
    camera: str | None = None
    device: str = "auto"
    threads: int | None = None
    seed: int = 0
    save_every: int = 2000

    def beside_output(self, part: str, suffix: str) -> Path:
        return self.output.with_suffix(f".{part}{suffix}")


def run_training(request: Request, report: Callable[[str, Report], None]) -> None:
    if request.output.suffix != SUFFIX:
        raise UsageError(f"{request.output}: -o must end in {SUFFIX}")
    if request.threads:
        torch.set_num_threads(request.threads)
        cv2.setNumThreads(request.threads)
    model = _starting_model(request)
    camera = find_camera(request.camera) if request.camera else None
    teachers = [Model.load(find_model(name)) for name in request.teachers or ()]
    scenes = Library.split(request.folder)
    with _process_group(choose_device(request.device)) as device, _without_denormals():
        for teacher in teachers:
            teacher.ready_on(device)
        for part in request.parts:
            is_new = _prepare_part(model, part, request)
            checkpoint = request.beside_output(part, ".checkpoint")
            if arguments := migrated_arguments(checkpoint, part, model.header.parts[part]):
                model.start(PARTS[part], **arguments)
            task = task_for(part, model, camera, teachers)
            if request.method == "paper" and version_of(checkpoint) == 1:
                task.uses_soap, task.learning_rate = False, 0.5
            _adapt(task, request, device, is_new)

            def on_step(state: Report, part: str = part) -> None:
                if state.picture is not None:
                    sheet = Picture(to_pixels(state.picture[None] * 255, np.uint8))
                    write_picture(request.beside_output(part, ".png"), sheet, "png", 95)
                if rank() == 0:
                    report(part, state)

            run = Run(
                request.steps,
                checkpoint,
                device,
                request.seed,
                request.save_every,
                _workers(device),
            )
            train(task, scenes, run, on_step)
            model.nets.cpu().eval()
        if rank() == 0:
            model.save(request.output, torch.float16)


def _adapt(task: Task, request: Request, device: torch.device, is_new: bool) -> None:
    """Larger batches have steadier gradients, and so take longer steps."""
    growth = (request.batch or task.batch_size) / task.batch_size
    task.batch_size = request.batch or task.batch_size
    if device.type == "cuda":
        task.suit_a_gpu()
        torch.backends.cudnn.benchmark = True
    task.learning_rate *= min((1 if is_new else FINE_TUNING_RATE) * growth**0.5, HIGHEST_RATE)


def _workers(device: torch.device) -> int:
    """Only where they can be forked: each would otherwise need its own copy of the scenes."""
    return torch.get_num_threads() - 1 if device.type == "cuda" and sys.platform == "linux" else 0


def _starting_model(request: Request) -> Model:
    """The output so far, else `--from`, else the shipped model. Parts that aren't trained are kept."""
    shipped = shipped_models_folder() / f"{STARTING_MODELS[request.method]}{SUFFIX}"
    if request.output.exists():
        model = Model.load(request.output)
    elif request.start or shipped.exists():
        model = Model.load(find_model(request.start or shipped))
    else:
        model = Model(Header(request.method, {}))
    if model.header.method != request.method:
        raise UsageError(
            f"the starting model is of the {model.header.method} method, not {request.method}"
        )
    model.header = replace(
        model.header, description=f"trained for {request.camera}" if request.camera else ""
    )
    return model


def _prepare_part(model: Model, part: str, request: Request) -> bool:
    """Start a new network if asked to, or if its size changes. Returns whether it did."""
    wanted = architecture(part, best=request.best, width=request.width)
    is_resized = (request.best or request.width) and any(
        model.header.parts.get(part, {}).get(name) != value for name, value in wanted.items()
    )
    if part in model.nets and not request.scratch and not is_resized:
        return False
    torch.manual_seed(request.seed)
    net = model.start(PARTS[part], **wanted)
    bayer = model.header.parts.get("bayer", {})
    if isinstance(net, GeneralDenoiser) and bayer.get("levels") == wanted["levels"]:
        net.start_from(model.get(BayerDenoiser))
    return True


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Vanishing gradients are a hundred times slower to multiply than zeros."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def _process_group(device: torch.device) -> Iterator[torch.device]:
    """Under torchrun, join the other processes, each on its own GPU."""
    if "WORLD_SIZE" not in os.environ:
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()
