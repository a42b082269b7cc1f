"""The settings that the command line, the config file and the Python API share."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, cast, get_args

from ultraled_cli.errors import UsageError

Format = Literal["tiff", "jpeg", "png", "dng", "ultrahdr", "webp"]
ColourSpace = Literal["srgb", "p3", "adobe", "prophoto"]
Device = Literal["auto", "cpu", "cuda", "mps"]
LookName = Literal["natural", "fusion"]
LensFault = Literal["vignetting", "distortion", "ca"]
Strip = Literal["none", "location", "all"]
Compression = Literal["lossless", "jpegxl", "none"]
Command = Literal["enhance", "denoise", "rise"]

MAX_RATIO = 1000
PAPER_MAX_RATIO = 299
MAX_MEGAPIXELS = 250
KELVIN_RANGE = (1700, 25000)
WB_NAMES = (
    "camera",
    "auto",
    "daylight",
    "cloudy",
    "shade",
    "flash",
    "tungsten",
    "incandescent",
    "fluorescent",
)


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to develop a picture. Each field is the command-line option of the same name."""

    ratio: float | Literal["auto"] = "auto"
    target_exposure: float | None = None
    reference: str | Path | None = None
    strength: float = 1
    wb: str | float | tuple[float, float, float] = "camera"
    tint: float = 0
    exposure: float = 0
    look: LookName | None = None
    contrast: float = 1
    saturation: float = 1
    sharpen: float = 1
    lens: Literal["auto", "off"] | tuple[LensFault, ...] = "auto"
    black_level: float | None = None
    dark_frame: str | Path | None = None
    lock: bool = False
    preview: bool = False
    crop: tuple[int, int, int, int] | None = None
    compare: bool = False
    finish: bool = True
    format: Format | None = None
    quality: int = 95
    color_space: ColourSpace = "srgb"
    compression: Compression = "lossless"
    size: int | None = None
    strip: Strip = "none"
    model: str | Path | None = None
    device: Device = "auto"
    tile: int | None = None
    threads: int | None = None

    @property
    def is_metered(self) -> bool:
        """Whether the ratio comes from the frame's pixels."""
        return self.ratio == "auto" and self.target_exposure is None and not self.reference

    def __post_init__(self) -> None:
        for field in fields(self):
            value = _built_in(getattr(self, field.name))
            if field.type is bool and value not in (True, False):
                raise UsageError(f"{field.name} must be True or False, not {value!r}")
            object.__setattr__(self, field.name, bool(value) if field.type is bool else value)
        if self.ratio != "auto":
            _within("ratio", self.ratio, 1, MAX_RATIO, " or auto")
        if [self.ratio != "auto", self.target_exposure is not None, bool(self.reference)].count(
            True
        ) > 1:
            raise UsageError("give only one of --ratio, --target-exposure and --reference")
        if isinstance(self.wb, tuple) and len(self.wb) == 3:
            for channel in self.wb:
                _within("wb", channel, 1e-3, 1e3)
        elif self.wb not in WB_NAMES:
            _within("wb", self.wb, *KELVIN_RANGE, f" kelvin, or one of {', '.join(WB_NAMES)}")
        _within("tint", self.tint, -150, 150)
        for name in ("contrast", "saturation", "sharpen"):
            _within(name, getattr(self, name), 0, 2)
        if self.look is not None:
            _one_of("look", self.look, LookName)
        if self.lens not in ("auto", "off"):
            faults = self.lens if isinstance(self.lens, tuple) else (self.lens,)
            for fault in faults:
                _one_of("lens", fault, LensFault, ", or auto or off")
            object.__setattr__(self, "lens", tuple(sorted(set(faults))))
        _one_of("compression", self.compression, Compression)
        _one_of("strip", self.strip, Strip)
        _within("strength", self.strength, 0, 1)
        _within("exposure", self.exposure, -8, 8)
        _within("quality", self.quality, 1, 100, whole=True)
        for name, low, high in (("target_exposure", 1e-6, 1e9), ("black_level", 0, 65535)):
            if getattr(self, name) is not None:
                _within(name, getattr(self, name), low, high)
        for name, low, high in (("size", 16, 65536), ("tile", 32, 65536), ("threads", 1, 1024)):
            if getattr(self, name) is not None:
                _within(name, getattr(self, name), low, high, whole=True)
        if self.format is not None:
            _one_of("format", self.format, Format)
        _one_of("color_space", self.color_space, ColourSpace)
        _one_of("device", self.device, Device)
        if self.crop is not None and not _is_crop(self.crop):
            raise UsageError("--crop must be X,Y,WIDTH,HEIGHT in pixels, such as 0,0,800,600")
        if self.crop and self.preview:
            raise UsageError("--crop is at full size and --preview is small; give one of them")
        if self.compare and self.format in ("dng", "ultrahdr"):
            raise UsageError(f"a --compare sheet can't be saved as {self.format}; use jpeg or png")


def _built_in(value: Any) -> Any:
    """numpy's scalars and arrays, and lists, as Python's own numbers and tuples."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_built_in, value))
    return float(value) if isinstance(value, Real) and not isinstance(value, Integral) else value


def _is_crop(crop: Any) -> bool:
    is_four_numbers = (
        len(crop) == 4 and all(isinstance(value, Integral) for value in crop)
        if isinstance(crop, tuple)
        else False
    )
    return is_four_numbers and min(crop[:2]) >= 0 and min(crop[2:]) >= 1


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _within(
    name: str, value: object, low: float, high: float, also: str = "", *, whole: bool = False
) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= cast(float, value) <= high):
        raise UsageError(f"{_flag(name)} must be from {low:g} to {high:g}{also}, not {value!r}")


def _one_of(name: str, value: object, choices: Any, also: str = "") -> None:
    if value not in get_args(choices):
        listed = ", ".join(get_args(choices))
        raise UsageError(f"{_flag(name)} must be one of {listed}{also}, not {value!r}")
