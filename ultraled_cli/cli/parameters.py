"""Each option's flag and help, written once for the commands that share it.

None means "not given": the config file, and then `Options`, supply the defaults.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from ultraled_cli import options


def _option(panel: str) -> Callable[..., Any]:
    def make(*flags: str, help: str, metavar: str | None = None, choices: Any = ()) -> Any:
        words = list(choices if isinstance(choices, tuple) else get_args(choices))
        return typer.Option(
            *flags,
            help=help,
            metavar=metavar,
            rich_help_panel=panel,
            show_default=False,
            autocompletion=(lambda: words) if words else None,
        )

    return make


_look, _output, _batch, _engine = map(_option, ("The picture", "Output", "Batches", "The engine"))
Text = str | None
Number = float | None
Whole = int | None
Flag = bool | None

Inputs = Annotated[
    list[Path], typer.Argument(help="Files or folders.", show_default=False, readable=False)
]

Ratio = Annotated[
    Text,
    _look(
        metavar="N|auto",
        help="Gain for the darkest region, 1 to 1000. Default: auto.",
        choices=("auto",),
    ),
]
TargetExposure = Annotated[
    Text, _look(metavar="X", help="Set the ratio to reach this ISO × seconds.")
]
Reference = Annotated[
    Path | None, _look(metavar="FILE", help="Set the ratio to match this file's exposure.")
]
Strength = Annotated[Number, _look(metavar="0..1", help="How much noise to remove. Default: 1.")]
WhiteBalance = Annotated[
    Text,
    _look(
        metavar="WB",
        help="camera (default), auto, daylight, cloudy, shade, flash, tungsten, fluorescent, or kelvin.",
        choices=options.WB_NAMES,
    ),
]
Tint = Annotated[Number, _look(metavar="-150..150", help="Greener below 0, more magenta above.")]
Look = Annotated[
    Text, _look(metavar="NAME", help="natural (default) or fusion.", choices=options.LookName)
]
Contrast = Annotated[Number, _look(metavar="0..2", help="Flatter or punchier. Default: 1.")]
Saturation = Annotated[Number, _look(metavar="0..2", help="0 is black and white. Default: 1.")]
Sharpen = Annotated[Number, _look(metavar="0..2", help="Capture sharpening. Default: 1.")]
Lens = Annotated[
    Text,
    _look(
        metavar="LIST",
        help="auto (default), off, or any of vignetting,distortion,ca.",
        choices=("auto", "off", *get_args(options.LensFault)),
    ),
]
Exposure = Annotated[Number, _look(metavar="EV", help="Brighten or darken the result, in stops.")]
BlackLevel = Annotated[
    Number, _look(metavar="DN", help="Use this black level instead of the file's.")
]
DarkFrame = Annotated[
    Path | None,
    _look(metavar="FILE", help="Subtract a lens-cap frame's offset, glow and hot pixels."),
]
Lock = Annotated[
    Flag, _look("--lock/--no-lock", help="One ratio, white balance and tone for a whole sequence.")
]
DenoiseLock = Annotated[
    Flag, _look("--lock/--no-lock", help="One white balance and black level for a whole sequence.")
]
Finish = Annotated[
    Flag,
    _look(
        "--finish/--no-finish",
        help="Denoise and tone the result (default), or give RISE's plain gain.",
    ),
]

Output = Annotated[
    Text, _output("-o", "--output", metavar="PATH", help="A folder, or a file name for one input.")
]


def _formats(default: str, *others: str) -> Any:
    return _output(
        metavar="NAME",
        help=f"{default} (default), {', '.join(others)}.",
        choices=(default, *others),
    )


Format = Annotated[Text, _formats("tiff", "jpeg", "png", "webp", "ultrahdr", "dng")]
DenoiseFormat = Annotated[Text, _formats("dng", "tiff", "jpeg", "png", "webp", "ultrahdr")]
RiseFormat = Annotated[
    Text,
    _output(
        metavar="NAME",
        help="jpeg, png, tiff or webp. Default: the input's own.",
        choices=("jpeg", "png", "tiff", "webp"),
    ),
]
RiseQuality = Annotated[Whole, _output(metavar="1..100", help="For JPEG and WebP. Default: 95.")]
Quality = Annotated[
    Whole, _output(metavar="1..100", help="For JPEG, Ultra HDR and WebP. Default: 95.")
]
ColourSpace = Annotated[
    Text,
    _output(
        metavar="NAME", help="srgb (default), p3, adobe or prophoto.", choices=options.ColourSpace
    ),
]
Compression = Annotated[
    Text,
    _output(
        metavar="NAME",
        help="For DNG: lossless (default), jpegxl or none.",
        choices=options.Compression,
    ),
]
Size = Annotated[Whole, _output(metavar="PX", help="Shrink the long edge to this many pixels.")]
Strip = Annotated[
    Text,
    _output(
        metavar="WHAT",
        help="Metadata to leave out: none (default), location or all.",
        choices=options.Strip,
    ),
]
Preview = Annotated[Flag, _output("--preview/--no-preview", help="A small, fast result.")]
Crop = Annotated[
    Text, _output(metavar="X,Y,W,H", help="One region of the upright picture, at full size.")
]
Compare = Annotated[
    Flag, _output("--compare/--no-compare", help="A sheet that shows before and after.")
]

Recursive = Annotated[Flag, _batch("-r", "--recursive/--no-recursive", help="Look in subfolders.")]
Overwrite = Annotated[
    Flag, _batch("--overwrite/--no-overwrite", help="Make again the outputs that exist.")
]
Merge = Annotated[
    Flag, _batch("--merge", help="Make one picture of all the inputs: a burst, bracket or stack.")
]
MergeGap = Annotated[
    Text, _batch(metavar="SECONDS", help="Merge each burst; a longer pause than this ends one.")
]
Shard = Annotated[Text, _batch(metavar="I/N", help="Take the Ith of N shares of the inputs.")]
Json = Annotated[Flag, _batch("--json", help="Print one line of JSON for each input.")]
Quiet = Annotated[Flag, _batch("-q", "--quiet/--no-quiet", help="Print only errors.")]
DryRun = Annotated[Flag, _batch("--dry-run", help="Show what would be written.")]


def _models(default: str, *others: str) -> Any:
    listed = ", ".join([f"{default} (default)", *others])
    return _engine(metavar="NAME|PATH", help=f"{listed} or your own.", choices=(default, *others))


Model = Annotated[Text, _models("fast", "best", "paper")]
DenoiseModel = Annotated[Text, _models("fast", "best")]
RiseModel = Annotated[Text, _models("rise")]
Device = Annotated[
    Text, _engine(metavar="NAME", help="auto (default), cpu, cuda or mps.", choices=options.Device)
]
Tile = Annotated[
    Whole, _engine(metavar="PX", help="Tile size in sensor pixels. Smaller needs less memory.")
]
RiseTile = Annotated[Whole, _engine(metavar="PX", help="Tile size. Smaller needs less memory.")]
Threads = Annotated[Whole, _engine(metavar="N", help="CPU threads. Default: one for each core.")]
