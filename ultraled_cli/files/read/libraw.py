"""Decoding through LibRaw: every maker's format, and DNGs of sensors with no layout of ours."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np
import rawpy

from ultraled_cli.colour import SRGB_TO_XYZ, balanced_to_srgb, is_usable
from ultraled_cli.errors import UltraledError
from ultraled_cli.files import camera_jpeg, exif
from ultraled_cli.files.kinds import DAMAGED, check_size
from ultraled_cli.files.read.sensor_data import Box, SensorData, layout_of
from ultraled_cli.frames import Array, CameraColour
from ultraled_cli.layouts import LAYOUTS
from ultraled_cli.metadata import Metadata

FLIP_TO_ORIENTATION = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}
NIKON_HE_MARKER = b"\xff\x10\xff\x50"  # High Efficiency data is a JPEG XS stream.
PHASE_ONE_MARK = re.compile(b"IIII.waR|MMMMRaw", re.DOTALL)
UNTOUCHED = {
    "gamma": (1, 1),
    "output_bps": 16,
    "no_auto_bright": True,
    "adjust_maximum_thr": 0,
    "user_flip": 0,
}


@contextmanager
def _opened(file: BinaryIO) -> Iterator[Any]:
    file.seek(0)
    # rawpy lets go of the bytes once it has unpacked them, but LibRaw goes on reading them.
    content = file.read()
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(SimpleNamespace(read=lambda: content))
            check_size(raw.sizes.raw_height, raw.sizes.raw_width)
            raw.unpack()
            yield raw
    except rawpy.LibRawTooBigError:
        raise UltraledError("too large to decode; crop or shrink it") from None
    except rawpy.LibRawError as error:
        raise UltraledError(_explain(error, file)) from None


def _explain(error: Exception, file: BinaryIO) -> str:
    unsupported = isinstance(error, rawpy.LibRawFileUnsupportedError)
    file.seek(0)
    content = file.read()
    if b"NIKON" in content[:4096].upper() and (
        NIKON_HE_MARKER in content or (unsupported and b"NIKON Z" in content[:4096].upper())
    ):
        return (
            "Nikon's High Efficiency NEF can't be decoded; set the camera's RAW recording to "
            "Lossless compression, or convert the file with Adobe DNG Converter"
        )
    if unsupported:
        return "not a RAW format that can be read; if it is from a new camera, convert it to DNG"
    return DAMAGED


def _is_cut_short(file: BinaryIO, values: Array) -> bool:
    """Some decoders run past the end of a file in silence, and then repeat what they last read."""
    file.seek(0)
    is_panasonic = file.read(4) == b"IIU\0"
    last_rows = values[-16:]
    if not is_panasonic and len(
        np.unique(last_rows.reshape(len(last_rows), -1)[:, :512], axis=0)
    ) == len(last_rows):
        return False
    # If it read past the end, more bytes there will change the picture.
    file.seek(0)
    longer = io.BytesIO(file.read() + np.random.default_rng(0).bytes(1 << 16))
    try:
        with rawpy.imread(longer) as raw:
            return raw.raw_image.shape == values.shape and not np.array_equal(raw.raw_image, values)
    except rawpy.LibRawError as error:
        # Files with no header are known by their exact size.
        return not isinstance(error, rawpy.LibRawFileUnsupportedError)


def read_sensor(
    file: BinaryIO, metadata: Metadata
) -> tuple[SensorData, CameraColour, Metadata, bytes | None]:
    """The last is the camera's own JPEG."""
    with _opened(file) as raw:
        if _is_cut_short(file, raw.raw_image):
            raise UltraledError(DAMAGED)
        metadata = _with_libraws_values(metadata, raw)
        colour, data = _colour(raw), _mosaic(raw)
        if data is None:
            data, colour = _developed(raw, colour)
        elif _is_phase_one(file):
            data = _calibrated(raw, data)
        return data, colour, metadata, _camera_jpeg(raw)


def _mosaic(raw: Any) -> SensorData | None:
    """None if the sensor has no layout of ours."""
    sizes = raw.sizes
    top, left = sizes.top_margin, sizes.left_margin
    visible = (top, left, top + sizes.height, left + sizes.width)
    is_upright_grid = visible[2] <= sizes.raw_height and visible[3] <= sizes.raw_width
    is_mosaic = raw.raw_type == rawpy.RawType.Flat and sizes.pixel_aspect == 1
    has_our_colours = raw.color_desc[:3] == b"RGB" or raw.num_colors == 1
    if not (is_mosaic and is_upright_grid and has_our_colours):
        return None
    period = len(raw.raw_pattern)
    index = np.zeros((period, period), int)
    for y, x in np.ndindex(period, period) if raw.num_colors > 1 else ():
        index[(top + y) % period, (left + x) % period] = raw.raw_color(top + y, left + x)
    if (layout := layout_of(np.where(index == 3, 1, index))) is None:
        return None
    black = np.array(raw.black_level_per_channel, float)[index][..., None]
    picture, masked = _makers_crop(sizes, visible), ((top, 0, visible[2], left),)
    return SensorData(np.array(raw.raw_image), layout, black, raw.white_level, picture, masked)


def _is_phase_one(file: BinaryIO) -> bool:
    file.seek(0)
    return PHASE_ONE_MARK.search(file.read(40)) is not None


def _calibrated(raw: Any, data: SensorData) -> SensorData:
    """Phase One's black levels and flat field, which LibRaw applies only as it develops.

    Linear interpolation leaves each photosite's own value as it is.
    """
    rgb = raw.postprocess(
        demosaic_algorithm=rawpy.DemosaicAlgorithm.LINEAR,
        output_color=rawpy.ColorSpace.raw,
        no_auto_scale=True,
        **UNTOUCHED,
    )
    top, left = raw.sizes.top_margin, raw.sizes.left_margin
    values = data.values[top:, left:][: len(rgb), : rgb.shape[1]]
    values[...] = data.layout.shifted(top, left).sample(rgb)
    return replace(data, black=np.zeros((1, 1, 1)), masked=())


def _camera_jpeg(raw: Any) -> bytes | None:
    try:
        thumb = raw.extract_thumb()
    except rawpy.LibRawError, NotImplementedError:
        return None
    if thumb.format == rawpy.ThumbFormat.JPEG:
        return bytes(thumb.data)
    return camera_jpeg.encode(thumb.data) if thumb.data.shape[2] == 3 else None


def _makers_crop(sizes: Any, visible: Box) -> Box:
    top, left = sizes.crop_top_margin, sizes.crop_left_margin
    crop = (top, left, top + sizes.crop_height, left + sizes.crop_width)
    inside = (
        top >= visible[0] and left >= visible[1] and crop[2] <= visible[2] and crop[3] <= visible[3]
    )
    return crop if inside and sizes.crop_height and sizes.crop_width else visible


def _developed(raw: Any, colour: CameraColour) -> tuple[SensorData, CameraColour]:
    """Linear RGB from LibRaw, for sRAW, Sony M/S and sensors with no layout of ours.

    Only LibRaw knows whether the camera has already applied white balance, so it applies it.
    """
    keep_camera_rgb = raw.num_colors == 3 and colour.xyz_to_camera is not None
    sizes = raw.sizes
    rgb = raw.postprocess(
        output_color=rawpy.ColorSpace.raw if keep_camera_rgb else rawpy.ColorSpace.sRGB,
        use_camera_wb=colour.neutral is not None,
        **UNTOUCHED,
    )
    to_srgb = balanced_to_srgb(colour) if keep_camera_rgb else np.eye(3)
    matrix = np.linalg.inv(SRGB_TO_XYZ @ to_srgb) if colour.xyz_to_camera is not None else None
    box: Box = (0, 0, rgb.shape[0], rgb.shape[1])
    if rgb.shape[:2] == (sizes.height, sizes.width) and sizes.top_margin == sizes.left_margin == 0:
        box = _makers_crop(sizes, box)
    rgb = np.broadcast_to(rgb, (*rgb.shape[:2], 3))
    data = SensorData(rgb, LAYOUTS["linear"], np.zeros((1, 1, 1)), 65535, box)
    return data, CameraColour(matrix, np.ones(3))


def _colour(raw: Any) -> CameraColour:
    multipliers = np.array(raw.camera_whitebalance[:3], float)
    neutral = 1 / multipliers if (multipliers > 0).all() else None
    matrix = raw.rgb_xyz_matrix[:3].astype(float)
    if not is_usable(matrix):
        to_srgb, daylight = (
            raw.color_matrix[:, :3].astype(float),
            np.array(raw.daylight_whitebalance[:3]),
        )
        if abs(np.linalg.det(to_srgb)) < 1e-6 or not (daylight > 0).all():
            return CameraColour(None, neutral)
        matrix = np.linalg.inv(SRGB_TO_XYZ @ to_srgb * daylight)
    return CameraColour(matrix, neutral)


def _with_libraws_values(metadata: Metadata, raw: Any) -> Metadata:
    """LibRaw reads makers' notes, which hold what the standard tags sometimes lack."""
    other, tags = raw.other, dict(metadata.exif_tags)
    iso = metadata.iso or round(other.iso_speed) or None
    shutter_s = metadata.shutter_s or other.shutter_speed or None
    if iso and metadata.iso is None:
        tags[exif.ISO] = exif.SHORT, (min(int(iso), 65535),)
    if shutter_s and metadata.shutter_s is None:
        tags[exif.SHUTTER] = (
            exif.RATIONAL,
            (Fraction(shutter_s).limit_denominator(100_000).as_integer_ratio(),),
        )
    if raw.lens.model:
        tags.setdefault(exif.LENS_MODEL, (exif.ASCII, raw.lens.model.encode()))
    orientation = FLIP_TO_ORIENTATION.get(raw.sizes.flip, 1)
    aperture = metadata.aperture or other.aperture or None
    return replace(
        metadata,
        iso=iso,
        shutter_s=shutter_s,
        aperture=aperture,
        orientation=orientation,
        exif_tags=tags,
    )
