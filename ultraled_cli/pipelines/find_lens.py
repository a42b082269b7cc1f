"""What is known of a frame's lens, and which of its faults to correct. No torch here."""

from dataclasses import replace
from typing import Any

from ultraled_cli.frames import Array, NoiseProfile, RawFrame
from ultraled_cli.lenses import FAULTS, Lens
from ultraled_cli.options import LensFault, Options
from ultraled_cli.sensor.blur import measure_blur_px
from ultraled_cli.sensor.fringes import measure_ca
from ultraled_cli.sensor.patches import edgy_patches
from ultraled_cli.store.lensfun import look_up


def find_lens(
    frame: RawFrame, cells: Array, noise: NoiseProfile, saturation_dn: float, options: Options
) -> Lens:
    """Each fault from the file's own data, else from lensfun, else from the picture."""
    metadata = frame.metadata
    lens = replace(frame.lens, name=metadata.lens or frame.lens.name)
    # Opcodes speak of the pixels beside them, whatever was done to those before.
    remaining = frozenset(
        fault
        for fault in FAULTS
        if fault not in metadata.lens_corrected or lens.sources.get(fault) == "dng"
    )
    if frame.layout.kind == "mono":
        remaining -= {"ca"}
    # A file's own shading is all the shading that it needs.
    unknown = remaining - lens.sources.keys() - ({"vignetting"} if frame.gain_map else set())
    if unknown and (lens.name or metadata.focal_length_mm):
        profile = look_up(lens.name, metadata, frame.size, lens.corner(frame.size))
        lens = lens.filled_from(profile.plausible(frame.size).only(unknown))
    # In a sequence, the frames that can tell and those that can't would flicker.
    if not options.lock:
        patches = edgy_patches(frame, cells, noise, saturation_dn)
        lens = replace(lens, blur_px=measure_blur_px(patches, noise) or lens.blur_px)
        if lens.ca is None and "ca" in remaining & asked_faults(options):
            lens = replace(lens, ca=measure_ca(patches, frame.size))
    return lens.only(remaining)


def asked_faults(options: Options) -> frozenset[LensFault]:
    if options.lens in ("auto", "off"):
        return frozenset(FAULTS if options.lens == "auto" else ())
    return frozenset([options.lens] if isinstance(options.lens, str) else options.lens)


def to_correct(lens: Lens, options: Options, *, lift: bool) -> Lens:
    """The DNG from `denoise` leaves to the editor all that an editor can do well."""
    if lift or options.format != "dng":
        return lens.only(asked_faults(options))
    return replace(lens.only(asked_faults(options) & {"ca"}), stretch=(1, 1))


def lens_report(frame: RawFrame, lens: Lens, options: Options, *, lift: bool) -> dict[str, Any]:
    """For `info` and `--json`."""
    decoding = {"vignetting": "dng"} if frame.gain_map else {}
    return {
        "name": lens.name,
        "profile": lens.profile,
        "found": decoding | lens.sources,
        "applied": list(decoding | to_correct(lens, options, lift=lift).sources),
    }
