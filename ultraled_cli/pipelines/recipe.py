"""What decides a job's picture: its source, its command and its settings. Nothing is decoded."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from ultraled_cli.errors import naming
from ultraled_cli.files.exif import read_raw_metadata
from ultraled_cli.files.fingerprint import digest, fingerprint
from ultraled_cli.files.record import Record
from ultraled_cli.files.spans import contents_of
from ultraled_cli.frames import Array
from ultraled_cli.options import Command, Format, Options
from ultraled_cli.pipelines.choices import look_for, model_for
from ultraled_cli.sensor.exposure import body_of
from ultraled_cli.store.profiles import profile_path

HARDWARE = frozenset({"device", "tile", "threads"})
"""The options that leave the picture as it is. Every other one is recorded."""
FILES = frozenset({"model", "reference", "dark_frame"})
"""Recorded by their contents, since their names are private and may change."""
ENCODING = frozenset({"format", "quality", "compression"})
"""Recorded only for the formats that use them."""


@dataclass(frozen=True)
class Source:
    fingerprint: str
    tags: str = ""
    """A digest of the tags that shape the picture, such as its orientation."""
    camera: str | None = None
    body: object = None


def identify(path: Path) -> Source:
    with path.open("rb") as file:
        contents = contents_of(file)
        known_by = fingerprint(file, contents.spans, whole=contents.is_plain_pixels)
        shot = read_raw_metadata(file)
    optics = shot.aperture, shot.lens, shot.focal_length_mm
    tags = digest(shot.orientation, shot.iso, shot.shutter_s, optics, contents.shaping_tags)
    return Source(known_by, tags, shot.camera, body_of(shot))


def identify_array(values: Array) -> Source:
    return Source(digest(values.shape, hashlib.sha256(values.ravel().data).digest()))


def identify_burst(frames: Sequence[Source]) -> Source:
    """A merge is a picture of its own, known by all its frames and by which is the first."""
    first, *others = frames
    if not others:
        return first
    others.sort(key=lambda frame: frame.fingerprint)
    known_by = digest(first.fingerprint, [frame.fingerprint for frame in others])
    return replace(first, fingerprint=known_by)


def settings_of(options: Options) -> dict[str, Any]:
    """The settings that an output may show to anyone."""
    names = [field.name for field in fields(Options)]
    return {name: getattr(options, name) for name in names if name not in HARDWARE | FILES}


def variant_of(options: Options) -> str:
    """What an output's name says if it isn't the finished picture, such as `_preview`."""
    crop = "_crop_{}_{}_{}x{}".format(*options.crop) if options.crop else ""
    return crop + ("_compare" if options.compare else "_preview" if options.preview else "")


class Recipe:
    """A command with its settings. The files that they name are read once, here."""

    def __init__(self, command: Command, options: Options) -> None:
        self.command, self.options = command, options
        model = model_for(command, options)
        # Defaults are left out, so that an option added later doesn't outdate every output.
        defaults = settings_of(Options()) | {"look": look_for(Options(model=options.model))}
        chosen = settings_of(options) | {"look": look_for(options)}
        self._shaping: dict[str, object] = {
            name: _plain(value)
            for name, value in sorted(chosen.items())
            if name not in ENCODING and value != defaults[name]
        }
        self._shaping["model"] = _contents(model)
        for name in sorted(FILES - {"model"}):
            if (path := getattr(options, name)) is not None:
                with naming(f"the {name.replace('_', ' ')}"):
                    source = identify(Path(path))
                self._shaping[name] = source.fingerprint, source.tags

    def record(self, source: Source, kind: Format, lock: tuple[float, ...] = ()) -> Record:
        options = self.options
        encoding = {"dng": options.compression, "tiff": None, "png": None}.get(
            kind, options.quality
        )
        profile = profile_path(source.camera) if source.camera and self.command != "rise" else None
        calibration = _contents(profile) if profile and profile.exists() else None
        recipe = digest(self._shaping, kind, encoding, source.tags, calibration)
        role = digest(self.command, variant_of(options))
        return Record(source.fingerprint, role, recipe, lock=lock)


def _contents(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(value: object) -> object:
    """One spelling for each value: 2 and 2.0 are the same setting, and so are both 0.1s."""
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return f"{value:.6g}" if isinstance(value, int | float) else value
