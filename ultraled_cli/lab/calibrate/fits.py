"""Fitting the ELD noise model to a camera's dark and flat frames."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ultraled_cli.errors import UltraledError, naming
from ultraled_cli.files.read.raw import read_raw
from ultraled_cli.frames import Array, RawFrame
from ultraled_cli.lab.tukey import tukey_quantiles
from ultraled_cli.sensor.black import restore_clipped_black
from ultraled_cli.sensor.dark_frame import is_dark
from ultraled_cli.sensor.mosaic import colour_planes
from ultraled_cli.store.profiles import IsoFit, Line, Profile

PATCH = 16
MIN_SIDE_PX = 128
MAX_SAMPLES = 400_000
PROBABILITIES = np.linspace(0.002, 0.998, 499)
NOISE_FIELDS = {"read": "read_sigma_dn", "tukey": "tukey_scale_dn", "row": "row_sigma_dn"}


@dataclass(frozen=True)
class Evidence:
    """One ISO's fit, and the points that it was fitted to."""

    fit: IsoFit
    flat_means: Array
    flat_variances: Array
    dark_quantiles: Array


@dataclass(frozen=True)
class _Dark:
    bias: Array
    row_variance: float
    read_variance: float
    residuals: Array


def calibrate(darks: Sequence[Path], flats: Sequence[Path]) -> tuple[Profile, list[Evidence]]:
    kinds: set[tuple[str, str, int]] = set()
    dark_by_iso, flat_by_iso = defaultdict(list), defaultdict(list)
    for path in [*darks, *flats]:
        with naming(path):
            frame = read_raw(path)
            camera, iso = frame.metadata.camera, frame.metadata.iso
            if camera is None or iso is None:
                raise UltraledError("doesn't state its camera and ISO, so it can't calibrate one")
            if min(frame.size) < MIN_SIDE_PX:
                raise UltraledError(
                    f"under {MIN_SIDE_PX} pixels on a side, which is too small to calibrate"
                )
            kinds.add((camera, frame.layout.kind, round(np.log2(frame.white_dn + frame.black_dn))))
            if len(kinds) > 1:
                raise UltraledError(
                    "from another camera or RAW mode than the frames before it; calibrate one at a time"
                )
            if path in darks:
                dark_by_iso[iso].append(_measure_dark(frame))
            else:
                flat_by_iso[iso].append(_measure_flat(frame))
    for iso in sorted(dark_by_iso.keys() ^ flat_by_iso.keys()):
        missing = "flat" if iso in dark_by_iso else "dark"
        raise UltraledError(f"ISO {iso:g} has no {missing} frames; each ISO needs both kinds")
    evidence = [
        _fit(iso, dark_by_iso[iso], np.concatenate(flat_by_iso[iso])) for iso in sorted(dark_by_iso)
    ]
    fits = [item.fit for item in evidence]
    camera, layout, _ = kinds.pop()
    return Profile(camera, layout, frame.white_dn, fits, _lines(fits)), evidence


def _measure_dark(frame: RawFrame) -> _Dark:
    samples = frame.samples
    if not is_dark(samples, frame.layout, frame.white_dn):
        raise UltraledError("not a dark frame; --darks takes frames shot with the lens cap on")
    restore_clipped_black(samples, frame.layout)
    # Hot pixels aren't read noise. The limit is far outside the heaviest Tukey tail.
    centre = np.median(samples[::5])
    limit = 60 * (np.median(np.abs(samples[::5] - centre)) + 0.5)
    samples[np.abs(samples - centre) > limit] = centre
    means = defaultdict(list)
    for colour, plane in colour_planes(samples, frame.layout):
        means[colour].append(plane.mean(dtype=np.float64))
        plane -= means[colour][-1]
    rows = samples.reshape(len(samples), -1)
    offsets = rows.mean(1, keepdims=True)
    rows -= offsets
    variance = float(rows.var(dtype=np.float64))
    if variance == 0:
        raise UltraledError("has no noise at all; turn off the camera's noise reduction")
    bias = np.array([np.mean(means.get(colour, means[1])) for colour in range(3)])
    residuals = rows.ravel()[:: rows.size // MAX_SAMPLES + 1].copy()
    return _Dark(bias, max(float(offsets.var()) - variance / rows.shape[1], 0), variance, residuals)


def _patches(frame: RawFrame) -> Iterator[Array]:
    """Rows of (mean, fine variance, coarse variance, largest value) for each colour's patches."""
    side = max(PATCH * 2 // max(frame.layout.period, 2) // 4 * 4, 4)
    for _, plane in colour_planes(frame.samples, frame.layout):
        rows, columns = (length // side for length in plane.shape)
        grid = (
            plane[: rows * side, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)
        )
        patches = grid.reshape(-1, side, side)
        # Diagonal differences cancel vignetting and row noise.
        variances, image = [], patches
        for _ in range(2):
            a, b, c, d = (image[:, y::2, x::2] for y, x in np.ndindex(2, 2))
            variances.append(((a - b - c + d) ** 2).mean((1, 2)) / 4)
            image = (a + b + c + d) / 2
        yield np.stack([patches.mean((1, 2)), *variances, patches.max((1, 2))], 1)


def _measure_flat(frame: RawFrame) -> Array:
    """Rows of (mean, variance), each over many even patches of one brightness."""
    patches = np.concatenate(list(_patches(frame)))
    if is_dark(frame.samples, frame.layout, frame.white_dn) and abs(patches[:, 0].mean()) < np.sqrt(
        patches[:, 1].mean()
    ):
        raise UltraledError(
            "a dark frame; --flats takes frames of an evenly lit, defocused surface"
        )
    patches = patches[patches[:, 3] < 0.9 * frame.white_dn]
    if len(patches) < 16:
        raise UltraledError("overexposed; a flat frame must stay below white")
    if np.median(patches[:, 2]) > 1.35 * np.median(patches[:, 1]):
        raise UltraledError("shows detail; a flat frame is of an evenly lit, defocused surface")
    points = []
    for band in np.array_split(
        patches[np.argsort(patches[:, 0])], int(np.clip(len(patches) // 60, 1, 24))
    ):
        # Dust and the edges of a chart's patches stand far above the rest.
        even = band[band[:, 1] < 5 * np.median(band[:, 1]) + 1e-6]
        points.append(even[:, :2].mean(0))
    return np.array(points)


def _fit(iso: float, darks: list[_Dark], flats: Array) -> Evidence:
    bias = np.mean([dark.bias for dark in darks], 0)
    read_variance = float(np.mean([dark.read_variance for dark in darks]))
    means, variances = flats[:, 0] - bias.mean(), flats[:, 1]
    gain = _gain(means, variances - read_variance, variances)
    if not gain > 0:
        raise UltraledError(
            f"at ISO {iso:g} the flats are no noisier than the darks; expose them more"
        )
    residuals = np.concatenate([dark.residuals for dark in darks])
    quantiles = np.quantile(residuals, PROBABILITIES)
    # The shape is the one whose quantiles lie most nearly on a line against the data's.
    shapes = np.linspace(-0.45, 0.6, 211)
    shape = max(
        shapes,
        key=lambda value: np.corrcoef(tukey_quantiles(value, PROBABILITIES), quantiles)[0, 1],
    )
    model = tukey_quantiles(shape, PROBABILITIES)
    unrounded = np.sqrt(max(1 - 1 / 12 / quantiles.var(), 0.1))
    fit = IsoFit(
        iso=iso,
        gain_dn=gain,
        read_sigma_dn=read_variance**0.5,
        tukey_shape=round(float(shape), 3),
        tukey_scale_dn=float(unrounded * (model @ quantiles) / (model @ model)),
        row_sigma_dn=float(np.mean([dark.row_variance for dark in darks]) ** 0.5),
        bias_dn=(float(bias[0]), float(bias[1]), float(bias[2])),
    )
    return Evidence(fit, means, variances, quantiles)


def _gain(means: Array, shot_variances: Array, variances: Array) -> float:
    """The slope of variance against mean, with each point weighed by its precision."""
    terms = np.stack([means, means**2], 1) / variances[:, None]
    wanted = shot_variances / variances
    # Photosites differ slightly in sensitivity, which adds a square term that bright flats reveal.
    if means.max() > 4 * means.min():
        (slope, square), residual, *_ = np.linalg.lstsq(terms, wanted)
        if len(residual) and square > 3 * np.sqrt(
            residual[0] / len(means) * np.linalg.inv(terms.T @ terms)[1, 1]
        ):
            return float(slope)
    return float(terms[:, 0] @ wanted / (terms[:, 0] @ terms[:, 0]))


def _lines(fits: list[IsoFit]) -> dict[str, Line]:
    if len(fits) < 2:
        return {}
    log_gain = np.log([fit.gain_dn for fit in fits])
    lines = {}
    for name, field in NOISE_FIELDS.items():
        log_sigma = np.log([max(getattr(fit, field), 1e-3) for fit in fits])
        slope, intercept = np.polyfit(log_gain, log_sigma, 1)
        lines[name] = Line(
            float(slope), float(intercept), float(np.std(log_sigma - slope * log_gain - intercept))
        )
    return lines
