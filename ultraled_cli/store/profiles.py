"""Stored camera calibrations, one JSON file for each camera."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.atomic import atomic_write
from ultraled_cli.frames import NoiseProfile, RawFrame
from ultraled_cli.store.folders import profiles_folder

FORMAT_VERSION = 1


@dataclass(frozen=True)
class IsoFit:
    """One ISO's noise, in DN. `read_sigma_dn` includes rounding, but not the rows' offsets."""

    iso: float
    gain_dn: float
    read_sigma_dn: float
    tukey_shape: float
    tukey_scale_dn: float
    row_sigma_dn: float
    bias_dn: tuple[float, float, float]

    @property
    def noise(self) -> NoiseProfile:
        return NoiseProfile(self.gain_dn, self.read_sigma_dn, "calibrated")


@dataclass(frozen=True)
class Line:
    """ln σ ~ Normal(slope × ln gain + intercept, spread)."""

    slope: float
    intercept: float
    spread: float

    def at(self, gain_dn: float) -> float:
        return math.exp(self.slope * math.log(gain_dn) + self.intercept)


@dataclass(frozen=True)
class Profile:
    """`lines` has `read`, `tukey` and `row` if there is more than one ISO."""

    camera: str
    layout: str
    white_dn: float
    isos: list[IsoFit]
    lines: dict[str, Line]

    def at(self, iso: float) -> IsoFit | None:
        """A calibrated ISO, or one between two of them. Bias doesn't carry between ISOs."""
        for fit in self.isos:
            if math.isclose(fit.iso, iso, rel_tol=0.02):
                return fit
        if not self.isos[0].iso < iso < self.isos[-1].iso:
            return None

        def between(name: str) -> float:
            values = np.log([max(getattr(fit, name), 1e-6) for fit in self.isos])
            return math.exp(
                np.interp(math.log(iso), np.log([fit.iso for fit in self.isos]), values)
            )

        nearest = min(self.isos, key=lambda fit: abs(math.log(fit.iso / iso)))
        gain, read, scale, row = map(
            between, ("gain_dn", "read_sigma_dn", "tukey_scale_dn", "row_sigma_dn")
        )
        return IsoFit(iso, gain, read, nearest.tukey_shape, scale, row, (0, 0, 0))


def profile_path(camera: str) -> Path:
    """The name comes from a file's tags, so it is escaped."""
    return profiles_folder() / f"{quote(camera.lower(), safe=' ')[:150]}.json"


def save_profile(profile: Profile, path: Path) -> None:
    with atomic_write(path) as file:
        file.write(
            json.dumps({"format_version": FORMAT_VERSION, **asdict(profile)}, indent=2).encode()
        )


def load_profile(path: Path) -> Profile:
    try:
        fields = json.loads(path.read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise UltraledError(f"{path}: made by a newer ultraled; upgrade to use it")
        isos = sorted((IsoFit(**fit) for fit in fields["isos"]), key=lambda fit: fit.iso)
        if not isos or not all(
            0 < value < math.inf and len(fit.bias_dn) == 3 and np.isfinite(fit.bias_dn).all()
            for fit in isos
            for value in (fit.iso, fit.gain_dn, fit.read_sigma_dn)
        ):
            raise ValueError
        lines = {name: Line(**line) for name, line in fields["lines"].items()}
        return Profile(fields["camera"], fields["layout"], float(fields["white_dn"]), isos, lines)
    except ValueError, KeyError, TypeError, AttributeError:
        raise UltraledError(
            f"{path}: a damaged noise profile; delete it, or calibrate again"
        ) from None


def calibration_for(frame: RawFrame) -> IsoFit | None:
    """The stored fit for a frame's camera and ISO, if it was made in the same RAW mode."""
    camera, iso = frame.metadata.camera, frame.metadata.iso
    if camera is None or iso is None or not profile_path(camera).exists():
        return None
    profile = load_profile(profile_path(camera))
    is_same_mode = profile.layout == frame.layout.kind and math.isclose(
        profile.white_dn, frame.white_dn, rel_tol=0.25
    )
    return profile.at(iso) if is_same_mode else None


def stored_profiles() -> list[Profile]:
    return [load_profile(path) for path in sorted(profiles_folder().glob("*.json"))]
