"""Particular cameras to train for: three published ones, and any that the user has calibrated."""

from dataclasses import dataclass

import numpy as np

from ultraled_cli.errors import UsageError
from ultraled_cli.lab.simulate.sensor import Sensor, log_uniform
from ultraled_cli.lab.tukey import tukey_quantiles
from ultraled_cli.store.profiles import Line, Profile, load_profile, profile_path, stored_profiles

Range = tuple[float, float]


@dataclass(frozen=True)
class Camera:
    """The ELD noise model over a camera's range of ISO, in DN."""

    gain_dn: Range
    tukey_scale: Line
    row: Line
    tukey_shape: Range
    bias_dn: Range
    white_dn: float = 15871

    def __call__(self, rng: np.random.Generator) -> Sensor:
        gain, shape = log_uniform(rng, *self.gain_dn), rng.uniform(*self.tukey_shape)
        scale, row = (
            line.at(gain) * np.exp(rng.normal(0, line.spread))
            for line in (self.tukey_scale, self.row)
        )
        return Sensor(
            white_e=self.white_dn / gain,
            read_sigma_e=float(scale * tukey_quantiles(shape).std() / gain),
            tukey_shape=shape,
            row_sigma_e=float(row / gain),
            bias_e=rng.uniform(*self.bias_dn) / gain,
            step_e=1 / gain,
        )


# The fits that UltraLED's authors published.
PUBLISHED = {
    "sony-a7m4": Camera(
        (0.52, 37.5),
        Line(0.874, -0.783, 0.244),
        Line(0.850, -2.508, 0.254),
        (-0.28, -0.10),
        (-0.4, 2.0),
    ),
    "sony-a7s2": Camera(
        (0.094, 6.0),
        Line(0.462, 0.566, 0.263),
        Line(0.528, -0.592, 0.294),
        (-0.14, 0.13),
        (-1.6, 4.3),
    ),
    "nikon-d850": Camera(
        (0.42, 26.6),
        Line(0.477, -0.090, 0.239),
        Line(0.448, -1.798, 0.232),
        (-0.24, -0.10),
        (-2.8, 3.8),
    ),
}


def find_camera(name: str) -> Camera:
    if name.lower() in PUBLISHED:
        return PUBLISHED[name.lower()]
    if profile_path(name).exists():
        return _from_profile(load_profile(profile_path(name)))
    known = ", ".join([*PUBLISHED, *(repr(profile.camera) for profile in stored_profiles())])
    raise UsageError(
        f"no noise profile for {name!r}; run `ultraled calibrate`, or choose from {known}"
    )


def _from_profile(profile: Profile) -> Camera:
    """The bias is left out: `enhance` subtracts it before any network."""
    gains, shapes = (
        [getattr(fit, name) for fit in profile.isos] for name in ("gain_dn", "tukey_shape")
    )
    first = profile.isos[0]
    scale, row = (
        profile.lines.get(name, Line(0, float(np.log(max(value, 1e-6))), 0.1))
        for name, value in (("tukey", first.tukey_scale_dn), ("row", first.row_sigma_dn))
    )
    return Camera(
        (min(gains), max(gains)), scale, row, (min(shapes), max(shapes)), (0, 0), profile.white_dn
    )
