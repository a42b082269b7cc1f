"""Everything that is decided over the whole frame before a network runs. No torch here."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ultraled_cli.colour import balanced_to_srgb
from ultraled_cli.errors import UltraledError, naming
from ultraled_cli.files.read.raw import read_exposure, read_raw
from ultraled_cli.frames import Array, NoiseProfile, RawFrame
from ultraled_cli.lenses import Lens
from ultraled_cli.options import MAX_RATIO, Options
from ultraled_cli.pipelines.choices import look_for
from ultraled_cli.pipelines.find_lens import asked_faults, find_lens
from ultraled_cli.sensor import exposure
from ultraled_cli.sensor.align import align_colours
from ultraled_cli.sensor.banding import remove_banding
from ultraled_cli.sensor.black import restore_clipped_black
from ultraled_cli.sensor.burst.shot import Shot, Worth
from ultraled_cli.sensor.clipping import saturation_dn
from ultraled_cli.sensor.dark_frame import check_dark_frame, subtract_dark
from ultraled_cli.sensor.hot_pixels import patch_hot_pixels
from ultraled_cli.sensor.meter import meter_ratio
from ultraled_cli.sensor.mosaic import bin_cells, colour_planes
from ultraled_cli.sensor.noise import noise_of
from ultraled_cli.sensor.skew import Reading, read_black
from ultraled_cli.sensor.steady import Lock, compensation, exposure_and_level
from ultraled_cli.sensor.white_balance import choose_neutral
from ultraled_cli.store.profiles import calibration_for


@dataclass(frozen=True)
class Prepared:
    """A mended frame. `cells` are its 8×8 means in DN; `neutral` is the chosen white."""

    frame: RawFrame
    noise: NoiseProfile
    cells: Array
    saturation_dn: float
    neutral: Array
    ratio: float
    lens: Lens
    black_meter_white: Array | None
    """The neutral by which to find the black level's error. None leaves the level as it is."""
    black_reading: Reading | None = None
    warnings: tuple[str, ...] = ()
    compensation: float = 1
    """A locked frame's gain beyond its sequence's ratio. It is part of `frame.baseline_ev`."""
    worth: Worth | None = None
    """For a merge, whose `noise` is only that of its usual cell."""

    @property
    def balanced_to_srgb(self) -> Array:
        is_mono = self.frame.layout.kind == "mono"
        return (
            np.eye(3, dtype=np.float32)
            if is_mono
            else balanced_to_srgb(self.frame.colour, self.neutral)
        )

    @property
    def camera_to_srgb(self) -> Array:
        return self.balanced_to_srgb / self.neutral


def prepare_file(path: Path, options: Options, lock: tuple[float, ...] = ()) -> Prepared:
    return held(prepare(read_raw(path, options.black_level), options), lock, options)


def own_copy(frame: RawFrame) -> RawFrame:
    """Preparing changes the samples, and one numpy double among the levels would widen them."""
    return replace(
        frame,
        samples=frame.samples.astype(np.float32, order="C"),
        white_dn=float(frame.white_dn),
        black_dn=float(frame.black_dn),
        baseline_ev=float(frame.baseline_ev),
    )


def prepare(frame: RawFrame, options: Options) -> Prepared:
    return decided(mend(frame, options), options)


def mend(frame: RawFrame, options: Options, noise: NoiseProfile | None = None) -> Shot:
    """Changes `frame.samples` in place. `noise` is measured unless it is given."""
    samples, layout = frame.samples, frame.layout
    was_clipped = restore_clipped_black(samples, layout)
    calibration = calibration_for(frame)
    if options.dark_frame is not None:
        with naming("the dark frame"):
            subtract_dark(samples, _dark_frame(frame, options).samples, layout)
    elif calibration and options.black_level is None:
        for colour, plane in colour_planes(samples, layout):
            plane -= calibration.bias_dn[colour]
    noise = calibration.noise if calibration else noise or noise_of(frame)
    if options.strength > 0:
        patch_hot_pixels(samples, layout, noise)
        remove_banding(samples, layout, noise)
    clipping_dn = saturation_dn(samples, layout, frame.white_dn)
    return Shot(frame, noise, bin_cells(samples, layout), clipping_dn, not was_clipped)


def decided(shot: Shot, options: Options) -> Prepared:
    """With its white, ratio and lens chosen."""
    frame, noise, cells, clipping_dn = shot.frame, shot.noise, shot.cells, shot.saturation_dn
    samples, layout = frame.samples, frame.layout
    is_mono = layout.kind == "mono"
    neutral = np.ones(3, np.float32)
    if not is_mono:
        neutral = choose_neutral(frame.colour, options.wb, cells / frame.white_dn, options.tint)
    ratio = _ratio(frame, cells, neutral, noise, options)
    warnings = []
    if frame.colour.xyz_to_camera is None and not is_mono:
        warnings.append("no colour matrix is known for this camera, so colours may be off")
    as_shot = None if calibration_for(frame) else _white_for_black_meter(frame, cells, options)
    is_readable = as_shot is not None and shot.has_own_noise and layout.kind == "bayer"
    reading = read_black(frame, cells, noise) if is_readable else None
    lens = find_lens(frame, cells, noise, clipping_dn, options)
    if lens.ca and "ca" in asked_faults(options):
        align_colours(frame, lens, noise)
        cells = bin_cells(samples, layout)
    return Prepared(
        frame, noise, cells, clipping_dn, neutral, ratio, lens, as_shot, reading, tuple(warnings)
    )


def _white_for_black_meter(frame: RawFrame, cells: Array, options: Options) -> Array | None:
    is_known = frame.black_is_measured or options.dark_frame or options.black_level is not None
    # A sequence would flicker if each frame had its own black.
    if is_known or options.lock or frame.layout.kind not in ("bayer", "xtrans"):
        return None
    # The camera's own white, so that --wb doesn't move the black level.
    neutral = choose_neutral(frame.colour, "camera", cells / frame.white_dn)
    # It is white balance that gives the error a colour.
    return neutral if neutral.min() < 0.85 else None


def _dark_frame(frame: RawFrame, options: Options) -> RawFrame:
    assert options.dark_frame is not None
    dark = read_raw(Path(options.dark_frame), options.black_level)
    check_dark_frame(dark, frame)
    restore_clipped_black(dark.samples, dark.layout)
    dark.samples[...] += dark.black_dn - frame.black_dn
    return dark


def _ratio(
    frame: RawFrame, cells: Array, neutral: Array, noise: NoiseProfile, options: Options
) -> float:
    if options.ratio != "auto":
        return float(options.ratio)
    if options.target_exposure is not None:
        ratio = options.target_exposure / exposure.exposure_of(frame.metadata)
    elif options.reference is not None:
        with naming("the reference"):
            reference = read_exposure(Path(options.reference))
        ratio = exposure.reference_ratio(frame.metadata, reference)
    else:
        scale = 2**frame.baseline_ev / frame.white_dn
        balanced, natural = cells * (scale / neutral), look_for(options) == "natural"
        return meter_ratio(balanced, noise.read_sigma_dn * scale, natural=natural)
    if not 0.999 <= ratio <= MAX_RATIO * 1.001:
        raise UltraledError(
            f"that exposure means a ratio of {ratio:.3g}, outside 1 to {MAX_RATIO}; use --ratio"
        )
    return min(max(round(ratio, 3), 1), MAX_RATIO)


def lock_for(path: Path, options: Options) -> Lock:
    """What `--lock` would hold if this frame were the whole sequence."""
    prepared = prepare_file(path, options)
    red, green, blue = prepared.neutral.tolist()
    measured = exposure_and_level(prepared.frame, prepared.cells)
    return Lock(prepared.ratio, red, green, blue, *measured)


def held(prepared: Prepared, values: tuple[float, ...], options: Options) -> Prepared:
    """The ratio sets the tone as well as the lift, so a frame's own share is a plain gain."""
    if not values:
        return prepared
    lock = Lock(*values)
    frame, gain = prepared.frame, prepared.ratio / lock.ratio
    if options.is_metered:
        gain = compensation(lock, *exposure_and_level(frame, prepared.cells))
    if gain > 1:
        # Lamps would pulse if the darker frames kept highlights that the others have lost.
        clipping_dn = prepared.saturation_dn / gain
        cells = bin_cells(np.minimum(frame.samples, clipping_dn, out=frame.samples), frame.layout)
        prepared = replace(prepared, cells=cells, saturation_dn=clipping_dn)
    frame = replace(frame, baseline_ev=frame.baseline_ev + math.log2(gain))
    return replace(prepared, frame=frame, neutral=lock.neutral, ratio=lock.ratio, compensation=gain)
