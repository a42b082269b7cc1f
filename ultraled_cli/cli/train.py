"""`ultraled train`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ultraled_cli.cli.terminal import progress_bar, say, tell
from ultraled_cli.errors import UsageError
from ultraled_cli.options import Device as DeviceName
from ultraled_cli.options import LookName

if TYPE_CHECKING:
    from ultraled_cli.lab.train.loop import Report
    from ultraled_cli.store.models import Method

app = typer.Typer(help="Train or fine-tune a model. Run the same command again to resume.")

Folder = Annotated[
    Path, typer.Argument(exists=True, file_okay=False, help="Clean RAWs, photos or HDR images.")
]
Output = Annotated[
    Path,
    typer.Option(
        "-o", "--output", help="The model to write. If it exists, its other networks are kept."
    ),
]
Steps = Annotated[int, typer.Option(min=1, help="Steps for each network.")]
BatchSize = Annotated[
    int | None,
    typer.Option(min=1, max=1024, help="Examples in each step. The default suits a CPU."),
]
Start = Annotated[
    str | None,
    typer.Option("--from", metavar="MODEL", help="Start from this model, not the shipped one."),
]
Scratch = Annotated[
    bool, typer.Option("--scratch", help="Start from random weights instead of fine-tuning.")
]
Paper = Annotated[
    bool, typer.Option("--paper", help="Train the paper's network instead of the engine's.")
]
Width = Annotated[
    int | None, typer.Option(min=1, max=128, help="With --paper: channels at the top level.")
]
Camera = Annotated[
    str | None,
    typer.Option(
        help="Train for one camera: a calibrated one, sony-a7m4, sony-a7s2 or nikon-d850."
    ),
]
Device = Annotated[DeviceName, typer.Option()]
Threads = Annotated[int | None, typer.Option(min=1, help="CPU threads.")]
Seed = Annotated[int, typer.Option(min=0)]
SaveEvery = Annotated[int, typer.Option(min=1, help="Steps between checkpoints and validations.")]

DEFAULT_OUTPUT = Path("model.safetensors")


@app.command()
def ratio(
    context: typer.Context,
    folder: Folder,
    output: Output = DEFAULT_OUTPUT,
    look: Annotated[LookName, typer.Option(help="Each look has its own.")] = "natural",
    steps: Steps = 4000,
    batch: BatchSize = None,
    start: Start = None,
    scratch: Scratch = False,
    paper: Paper = False,
    width: Width = None,
    camera: Camera = None,
    device: Device = "auto",
    threads: Threads = None,
    seed: Seed = 0,
    save_every: SaveEvery = 2000,
) -> None:
    """The ratio-map network."""
    part = "light" if look == "natural" else "ratio"
    _train(context, "paper" if paper else "engine", "paper_ratio" if paper else part)


@app.command()
def denoiser(
    context: typer.Context,
    folder: Folder,
    output: Output = DEFAULT_OUTPUT,
    part: Annotated[
        Literal["bayer", "general", "coarse", "black"],
        typer.Option(help="general is for X-Trans, linear and monochrome."),
    ] = "bayer",
    steps: Steps = 4000,
    batch: BatchSize = None,
    start: Start = None,
    scratch: Scratch = False,
    teachers: Annotated[
        list[str] | None,
        typer.Option(
            "--teacher",
            metavar="MODEL",
            help="Have the Bayer denoiser learn from this model's. Repeat it for several.",
        ),
    ] = None,
    best: Annotated[bool, typer.Option("--best", help="The size of the model `best`.")] = False,
    paper: Paper = False,
    width: Width = None,
    camera: Camera = None,
    device: Device = "auto",
    threads: Threads = None,
    seed: Seed = 0,
    save_every: SaveEvery = 2000,
) -> None:
    """A RAW denoiser."""
    _train(context, "paper" if paper else "engine", "paper_denoiser" if paper else part)


@app.command()
def rise(
    context: typer.Context,
    folder: Folder,
    output: Output = DEFAULT_OUTPUT,
    part: Annotated[
        Literal["both", "rise", "photo", "tone"],
        typer.Option(
            help="The finish has photo, a denoiser, and tone, a meter. both: rise and photo."
        ),
    ] = "both",
    steps: Steps = 4000,
    batch: BatchSize = None,
    start: Start = None,
    scratch: Scratch = False,
    device: Device = "auto",
    threads: Threads = None,
    seed: Seed = 0,
    save_every: SaveEvery = 2000,
) -> None:
    """RISE, which needs no references, and the networks of its finish."""
    _train(context, "rise", *(("rise", "photo") if part == "both" else (part,)))


def _train(context: typer.Context, method: Method, *parts: str) -> None:
    values: dict[str, Any] = {
        key: value for key, value in context.params.items() if key not in ("paper", "part", "look")
    }
    if values.get("width") and method != "paper":
        raise UsageError("--width is for the paper's networks; add --paper")
    if values.get("teachers") and parts != ("bayer",):
        raise UsageError("--teacher is for the engine's Bayer denoiser only")
    from ultraled_cli.lab.train.loop import rank
    from ultraled_cli.lab.train.request import Request, run_training

    values |= {name: Path(values[name]) for name in ("folder", "output")}
    request = Request(method=method, parts=parts, **values)
    started = time.perf_counter()
    with progress_bar("training", request.steps * len(parts), quiet=rank() > 0) as show:

        def report(part: str, state: Report) -> None:
            show(parts.index(part) * request.steps + state.step)
            if state.psnr is not None:
                seconds, sheet = time.perf_counter() - started, request.beside_output(part, ".png")
                tell(
                    f"{part}: step {state.step}/{request.steps}, loss {state.loss:.4f}, "
                    f"validation {state.psnr:.2f} dB, {seconds:.0f} s; see {sheet}"
                )

        run_training(request, report)
    if rank() == 0:
        say(str(request.output))
