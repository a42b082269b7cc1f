"""The Python API. An `Engine` loads each model once, and takes files or arrays."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ultraled_cli.errors import UsageError, naming
from ultraled_cli.files.atomic import NameTakenError
from ultraled_cli.files.kinds import format_of
from ultraled_cli.files.read.photo import as_photo, read_photo
from ultraled_cli.files.record import Record
from ultraled_cli.files.write.output import write_output
from ultraled_cli.frames import Array, NoiseProfile, RawFrame
from ultraled_cli.nets.model import Model
from ultraled_cli.options import Command, Format, Options
from ultraled_cli.pictures import Photo, Picture
from ultraled_cli.pipelines.choices import format_for, model_for
from ultraled_cli.pipelines.export import for_export
from ultraled_cli.pipelines.find_lens import lens_report
from ultraled_cli.pipelines.merge import prepare_burst
from ultraled_cli.pipelines.prepare import Prepared, own_copy, prepare, prepare_file
from ultraled_cli.pipelines.raw import develop
from ultraled_cli.pipelines.recipe import (
    Recipe,
    Source,
    identify,
    identify_array,
    identify_burst,
    settings_of,
)
from ultraled_cli.pipelines.rise import brighten
from ultraled_cli.runtime.device import choose_device
from ultraled_cli.runtime.tiling import Progress, Tiler
from ultraled_cli.store.models import is_shipped

Raw = str | Path | RawFrame


@dataclass(frozen=True)
class Result:
    picture: Picture
    options: Options
    ratio: float
    """The ratio used. It is 1 for `denoise`, and the mean gain for `rise`."""
    noise: NoiseProfile | None = None
    warnings: tuple[str, ...] = ()
    source: Path | None = None
    record_as: Callable[[Format], Record] | None = field(default=None, repr=False, compare=False)
    """What a file of each format would say of its job."""
    lens: dict[str, Any] | None = None
    """Which lens was found and what was corrected, as `--json` gives it."""
    merged: tuple[Path, ...] = ()
    """The files that were merged into the first frame."""

    @property
    def pixels(self) -> Array:
        """Upright, (H, W, channels). See `Picture`."""
        return self.picture.pixels

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the file whole or not at all, in the format that its extension names."""
        path = Path(path)
        kind = format_of(path)
        if kind is None:
            raise UsageError(f"{path}: end the name in .tiff, .jpg, .png, .webp or .dng")
        inputs = [file for file in (self.source, *self.merged) if file and file.exists()]
        if path.exists() and any(map(path.samefile, inputs)):
            raise UsageError(f"{path}: an input is never overwritten; choose another name")
        if kind == "jpeg" and self.options.format == "ultrahdr":
            kind = "ultrahdr"
        assert self.record_as is not None
        with naming(path):
            try:
                record, quality = self.record_as(kind), self.options.quality
                write_output(path, self.picture, kind, quality, record, overwrite=overwrite)
            except NameTakenError:
                raise UsageError("already exists; pass overwrite=True to replace it") from None


class Engine:
    """Keyword arguments, here and in each method, are fields of `Options`.

    A list of RAW frames is merged into the first of them.
    """

    def __init__(self, options: Options | None = None, **settings: Any) -> None:
        self.options = replace(options or Options(), **settings)
        self._models: dict[tuple[Path, str], Model] = {}
        self._tilers: dict[tuple[str, int | None, int | None], Tiler] = {}

    def enhance(
        self, raw: Raw | Sequence[Raw], progress: Progress | None = None, **settings: Any
    ) -> Result:
        """Lift and clean a RAW frame. The pixels are 16-bit sRGB unless the settings say otherwise."""
        return self._run("enhance", raw, progress, settings)

    def denoise(
        self, raw: Raw | Sequence[Raw], progress: Progress | None = None, **settings: Any
    ) -> Result:
        """Clean and demosaic without a lift. The pixels are a linear DNG's."""
        return self._run("denoise", raw, progress, settings)

    def rise(
        self, photo: str | Path | Array, progress: Progress | None = None, **settings: Any
    ) -> Result:
        """Brighten a finished photo: a file, or sRGB pixels of uint8 or uint16."""
        return self._run("rise", photo, progress, settings)

    def _run(
        self, command: Command, source: Any, progress: Progress | None, settings: dict[str, Any]
    ) -> Result:
        options = replace(self.options, **settings)
        recipe = Recipe(command, options)
        if command != "rise" and isinstance(source, Sequence) and not isinstance(source, str):
            if len(source) == 0:
                raise UsageError("there are no frames in the list")
            if len(source) == 1:
                return self._run(command, source[0], progress, settings)
            result, known = self._merge(command, source, options, progress or (lambda _: None))
        elif command == "rise" and isinstance(source, np.ndarray):
            result = self.process(command, as_photo(source), options, progress)
            known = identify_array(source)
        elif isinstance(source, RawFrame):
            result = self.process(command, prepare(own_copy(source), options), options, progress)
            known = identify_array(source.samples)
        else:
            path = Path(source)
            with naming(path):
                known = identify(path)
                loaded = read_photo(path) if command == "rise" else prepare_file(path, options)
                result = replace(self.process(command, loaded, options, progress), source=path)
        return replace(result, record_as=partial(recipe.record, known))

    def _merge(
        self, command: Command, burst: Sequence[Raw], options: Options, progress: Progress
    ) -> tuple[Result, Source]:
        frames = [frame if isinstance(frame, RawFrame) else Path(frame) for frame in burst]
        known, count = identify_burst([_identified(frame) for frame in frames]), len(frames)
        first = frames[0] if isinstance(frames[0], Path) else None
        with naming(first) if first else nullcontext():
            loaded = prepare_burst(frames, options, progress=lambda index: progress(index / count))
            result = self.process(
                command, loaded, options, lambda share: progress((count - 1 + share) / count)
            )
        others = tuple(frame for frame in frames[1:] if isinstance(frame, Path))
        return replace(result, source=first, merged=others), known

    def load(self, path: Path, options: Options) -> tuple[Model, Tiler]:
        """The model and workers for these settings, made on first use."""
        engine = options.device, options.tile, options.threads
        if engine not in self._tilers:
            self._tilers[engine] = Tiler(
                choose_device(options.device), options.tile, options.threads
            )
        tiler = self._tilers[engine]
        if (path, options.device) not in self._models:
            self._models[path, options.device] = Model.load(path).ready_on(tiler.device)
        return self._models[path, options.device], tiler

    def process(
        self,
        command: Command,
        loaded: Prepared | Photo,
        options: Options,
        progress: Progress | None = None,
    ) -> Result:
        """Run one command on an input that is already decoded."""
        path = model_for(command, options)
        model, tiler = self.load(path, options)
        if isinstance(loaded, Photo):
            picture, gain = brighten(loaded, model, tiler, options, progress)
            result = Result(picture, options, gain)
        else:
            lift = command == "enhance"
            options = replace(options, format=format_for(command, options))
            picture = develop(loaded, model, tiler, options, progress, lift=lift)
            ratio = round(loaded.ratio * loaded.compensation, 3) if lift else 1
            lens = lens_report(loaded.frame, loaded.lens, options, lift=lift)
            result = Result(picture, options, ratio, loaded.noise, loaded.warnings, lens=lens)
        is_named = is_shipped(path.stem) or options.strip != "all"
        settings = settings_of(options) | {
            "command": command,
            "model": path.stem if is_named else None,
            "ratio": result.ratio,
        }
        return replace(
            result,
            picture=for_export(replace(picture, settings=settings), options),
            warnings=result.warnings + picture.metadata.warnings,
        )


def _identified(frame: Path | RawFrame) -> Source:
    if isinstance(frame, RawFrame):
        return identify_array(frame.samples)
    with naming(frame):
        return identify(frame)
