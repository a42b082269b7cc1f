"""A RAW frame, and what describes its sensor."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ultraled_cli.errors import UsageError
from ultraled_cli.layouts import Array, Layout
from ultraled_cli.lenses import Lens
from ultraled_cli.metadata import Metadata, Tags

__all__ = [
    "MIN_SIDE_PX",
    "Array",
    "CameraColour",
    "GainMap",
    "NoiseProfile",
    "Original",
    "RawFrame",
]

MIN_SIDE_PX = 16


@dataclass(frozen=True)
class NoiseProfile:
    """A photosite's variance in DN² is gain_dn × signal + read_sigma_dn²."""

    gain_dn: float
    read_sigma_dn: float
    source: Literal["measured", "file", "calibrated"] = "measured"

    def variance(self, signal_dn: Array) -> Array:
        return self.gain_dn * signal_dn.clip(0) + self.read_sigma_dn**2


@dataclass(frozen=True)
class CameraColour:
    """`xyz_to_camera` is for daylight. `neutral` is the camera's (R, G, B) for white, as shot."""

    xyz_to_camera: Array | None = None
    neutral: Array | None = None
    dng_tags: Tags = field(default_factory=dict)
    matrices_by_kelvin: dict[float, Array] = field(default_factory=dict)
    """`xyz_to_camera` under each light that the file was calibrated for."""


@dataclass(frozen=True)
class GainMap:
    """Lens shading: (rows, columns, 3) gains, spread evenly from edge to edge of the frame."""

    gains: Array


@dataclass(frozen=True)
class Original:
    """What only a denoised DNG needs of the RAW file. Positions are those of the frame."""

    jpeg: bytes | None = None
    """The camera's own picture, with whatever metadata it holds."""
    profile: Tags = field(default_factory=dict)
    """The colour profile, apart from what goes with each matrix."""
    raw_tags: Tags = field(default_factory=dict)
    """The maker's lens tables, and other tags that belong beside the pixels."""
    opcodes: bytes = b""
    """Lens corrections that are left to the editor, as an OpcodeList3."""


@dataclass(frozen=True)
class RawFrame:
    """The sensor's picture area, not yet turned upright.

    `samples` is float32, (H, W), or (H, W, 3) for a linear layout. It holds DN above black:
    signed and not clipped. `white_dn` is also counted from black.
    """

    samples: Array
    layout: Layout
    white_dn: float
    colour: CameraColour = field(default_factory=CameraColour)
    metadata: Metadata = field(default_factory=Metadata)
    black_dn: float = 0
    baseline_ev: float = 0
    gain_map: GainMap | None = None
    file_noise: NoiseProfile | None = None
    black_is_measured: bool = False
    """Whether covered photosites bear out the black level."""
    original: Original = field(default_factory=Original)
    lens: Lens = field(default_factory=Lens)
    """What the file itself says of its lens."""

    @classmethod
    def from_bayer(
        cls,
        mosaic: Array,
        pattern: str,
        black_dn: float,
        white_dn: float,
        *,
        neutral: ArrayLike = (1, 1, 1),
        xyz_to_camera: ArrayLike | None = None,
    ) -> RawFrame:
        """A frame from sensor values. `pattern` is their top left 2×2, such as "RGGB"."""
        if pattern.upper() not in ("RGGB", "BGGR", "GRBG", "GBRG"):
            raise UsageError(f"the pattern must be RGGB, BGGR, GRBG or GBRG, not {pattern!r}")
        if mosaic.ndim != 2 or min(mosaic.shape) < MIN_SIDE_PX or not np.isfinite(mosaic).all():
            raise UsageError(f"a mosaic is a finite 2-D array, at least {MIN_SIDE_PX} on each side")
        if not black_dn < white_dn:
            raise UsageError("the white level must be above the black level")
        layout = Layout("bayer", np.array(["RGB".index(c) for c in pattern.upper()]).reshape(2, 2))
        matrix = None if xyz_to_camera is None else np.array(xyz_to_camera, float).reshape(3, 3)
        colour = CameraColour(matrix, np.array(neutral, float))
        return cls(
            mosaic.astype(np.float32) - np.float32(black_dn),
            layout,
            white_dn - black_dn,
            colour,
            black_dn=black_dn,
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.samples.shape[0], self.samples.shape[1]
