"""Reading a clean scene: a photo, an HDR image, or a well-exposed RAW."""

from pathlib import Path

import cv2
import numpy as np

from ultraled_cli.colour import SPACES, balanced_to_srgb
from ultraled_cli.errors import UltraledError, naming
from ultraled_cli.files.kinds import PHOTO_SUFFIXES, RAW_SUFFIXES
from ultraled_cli.files.read.photo import read_photo
from ultraled_cli.files.read.raw import read_raw
from ultraled_cli.frames import Array
from ultraled_cli.sensor.mosaic import bin_cells, colour_planes
from ultraled_cli.sensor.white_balance import choose_neutral

HDR_SUFFIXES = frozenset({".exr", ".hdr"})
SCENE_SUFFIXES = PHOTO_SUFFIXES | RAW_SUFFIXES | HDR_SUFFIXES
MAX_SIDE_PX = 2048
"""Scenes are held in memory, and shrinking also averages away what noise they have."""


def read_scene(path: Path, max_side_px: int | None = MAX_SIDE_PX) -> Array:
    """Linear sRGB, (H, W, 3), not negative. Only HDR files go above 1."""
    suffix = path.suffix.lower()
    with naming(path):
        if suffix in RAW_SUFFIXES:
            scene = _raw(path)
        elif suffix in PHOTO_SUFFIXES:
            scene = _photo(path)
        else:
            scene = _exr(path) if suffix == ".exr" else _radiance(path)
    if max_side_px and max(scene.shape) > max_side_px:
        scale = max_side_px / max(scene.shape)
        scene = cv2.resize(scene, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.nan_to_num(scene, posinf=65504).clip(0)


def _photo(path: Path) -> Array:
    photo = read_photo(path)
    space, white = SPACES[photo.space], np.iinfo(photo.pixels.dtype).max
    linear = space.decode(np.arange(white + 1) / white)[photo.pixels]
    linear = np.ascontiguousarray(np.broadcast_to(linear, (*linear.shape[:2], 3)))
    return (
        linear
        if photo.space == "srgb"
        else cv2.transform(linear, np.linalg.inv(space.from_srgb)).clip(0, 1)
    )


def _raw(path: Path) -> Array:
    """One pixel for each repeat of the pattern, so that no demosaicing is learnt from."""
    frame = read_raw(path)
    rows, columns = (side // frame.layout.period for side in frame.size)
    sums, counts = np.zeros((rows, columns, 3), np.float32), np.zeros(3, np.float32)
    for colour, plane in colour_planes(frame.samples, frame.layout):
        sums[..., colour] += plane[:rows, :columns] / frame.white_dn
        counts[colour] += 1
    if frame.layout.kind == "mono":
        return sums[..., [1, 1, 1]].clip(0, 1)
    neutral = choose_neutral(
        frame.colour, "camera", bin_cells(frame.samples, frame.layout) / frame.white_dn
    )
    return cv2.transform(
        (sums / counts / neutral).clip(max=1), balanced_to_srgb(frame.colour)
    ).clip(0, 1)


def _exr(path: Path) -> Array:
    import OpenEXR

    try:
        with OpenEXR.File(str(path)) as file:
            channels = file.channels()
            return np.array((channels.get("RGB") or channels["RGBA"]).pixels[..., :3], np.float32)
    except RuntimeError, KeyError, ValueError:
        raise UltraledError("damaged, or an EXR without RGB channels") from None


def _radiance(path: Path) -> Array:
    scene = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    if scene is None:
        raise UltraledError("damaged, or not a Radiance HDR file")
    return scene
