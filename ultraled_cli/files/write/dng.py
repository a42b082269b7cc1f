"""Writing linear DNG: a JPEG preview first, and the camera's RGB in a sub-directory."""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import BinaryIO

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from ultraled_cli.colour import xyz_to_camera
from ultraled_cli.files import camera_jpeg, exif
from ultraled_cli.files.dng_tags import (
    D65_ILLUMINANT,
    JPEG,
    JPEG_XL,
    LINEAR_RAW,
    UNCOMPRESSED,
    Tag,
    rationals,
)
from ultraled_cli.files.write import stamp
from ultraled_cli.files.write.dng_depth import codes_of
from ultraled_cli.files.write.tiff import (
    ROWS_PER_STRIP,
    append_directories,
    extra_tags,
    first_page,
)
from ultraled_cli.frames import Array
from ultraled_cli.geometry import stored_view
from ultraled_cli.metadata import Tags
from ultraled_cli.options import Compression
from ultraled_cli.pictures import Picture

TILE_PX = 256
COMPRESSIONS = {"lossless": JPEG, "jpegxl": JPEG_XL, "none": UNCOMPRESSED}


@dataclass(frozen=True, kw_only=True)
class Negative(Picture):
    """A result for a DNG.

    `pixels` is upright. The file holds them turned back by `orientation`, as they lay on the
    sensor, which is what `jpeg` and the lens corrections among `raw_tags` describe.
    """

    jpeg: bytes
    orientation: int = 1
    profile: Tags = field(default_factory=dict)
    raw_tags: Tags = field(default_factory=dict)
    table: Array | None = None
    """The values that `pixels` may take, if not all of them."""
    compression: Compression = "lossless"
    threads: int = 1


def write_dng(file: BinaryIO, picture: Picture) -> None:
    assert isinstance(picture, Negative)
    with tifffile.TiffWriter(file, byteorder="<") as tiff:
        _write_preview(tiff, picture)
        _write_pixels(tiff, picture)
    # tifffile writes neither linear raw with one sample nor 16-bit JPEG, so it is told afterwards.
    file.seek(0)
    first = tifffile.TiffFile(file, name="output", mode="r+").pages.first
    tags = first.pages[0].tags  # type: ignore[index,union-attr]
    tags["PhotometricInterpretation"].overwrite(LINEAR_RAW)
    tags["Compression"].overwrite(COMPRESSIONS[picture.compression])
    first.tags["SubIFDs"].overwrite(first.subifds, dtype=exif.LONG)  # As cameras write it.
    append_directories(file, picture)


def _main_tags(picture: Negative) -> Tags:
    assert picture.camera is not None
    is_new = picture.compression == "jpegxl"
    inherited = picture.camera.dng_tags | picture.profile | picture.raw_tags
    has_new_tags = max(inherited, default=0) >= Tag.GAIN_TABLE
    tags: Tags = {
        exif.ORIENTATION: (exif.SHORT, (picture.orientation,)),
        Tag.VERSION: (exif.BYTE, bytes((1, 7 if is_new or has_new_tags else 4, 0, 0))),
        Tag.BACKWARD_VERSION: (exif.BYTE, bytes((1, 7 if is_new else 3, 0, 0))),
        Tag.CAMERA_MODEL: (exif.ASCII, (picture.metadata.camera or "Unknown camera").encode()),
        Tag.BASELINE_EXPOSURE: (exif.SIGNED_RATIONAL, rationals(np.array(picture.baseline_ev))),
    }
    if picture.pixels.shape[2] == 3:
        assert picture.camera.neutral is not None
        tags[Tag.NEUTRAL] = exif.RATIONAL, rationals(picture.camera.neutral)
        tags |= picture.camera.dng_tags or {
            Tag.COLOUR_MATRIX_1: (exif.SIGNED_RATIONAL, rationals(xyz_to_camera(picture.camera))),
            Tag.ILLUMINANT_1: (exif.SHORT, (D65_ILLUMINANT,)),
        }
    tags |= picture.profile
    # Editors refuse a file without these, and take the DNG's name for the camera in their place.
    for code in (exif.MAKE, exif.MODEL):
        tags[code] = picture.metadata.main_tags.get(code, tags[Tag.CAMERA_MODEL])
    return tags


def _write_preview(tiff: tifffile.TiffWriter, picture: Negative) -> None:
    image = Image.open(io.BytesIO(picture.jpeg))
    tiff.write(
        iter([picture.jpeg]),
        shape=(image.height, image.width, 3),
        dtype=np.uint8,
        photometric="ycbcr",
        compression="jpeg",
        subsampling=camera_jpeg.subsampling(image),
        rowsperstrip=image.height,
        subfiletype=1,
        subifds=1,
        **first_page(picture, _main_tags(picture)),
    )


def _write_pixels(tiff: tifffile.TiffWriter, picture: Negative) -> None:
    pixels, (black, white) = stored_view(picture.pixels, picture.orientation), picture.levels
    channels = pixels.shape[2]
    tags = picture.raw_tags | {
        Tag.BLACK_REPEAT: (exif.SHORT, (1, 1)),
        Tag.BLACK: (exif.LONG, (int(black),) * channels),
        Tag.WHITE: (exif.LONG, (int(white),) * channels),
    }
    codes = None
    if picture.table is not None:
        tags[Tag.LINEARISATION], codes = (exif.SHORT, picture.table), codes_of(picture.table)
    is_tiled = picture.compression != "none"
    tiff.write(
        _tiles(pixels, codes, picture) if is_tiled else _strips(pixels, codes),
        shape=pixels.shape if channels == 3 else pixels.shape[:2],
        dtype=np.uint16,
        photometric="rgb" if channels == 3 else "minisblack",
        planarconfig="contig" if channels == 3 else None,
        compression="zlib" if is_tiled else None,
        tile=(TILE_PX, TILE_PX) if is_tiled else None,
        rowsperstrip=None if is_tiled else ROWS_PER_STRIP,
        subfiletype=0,
        resolution=stamp.dpi(picture),
        resolutionunit=exif.INCH,
        software=False,
        metadata=None,
        extratags=extra_tags(tags),
    )


def _strips(pixels: Array, codes: Array | None) -> Iterator[bytes]:
    for top in range(0, len(pixels), ROWS_PER_STRIP):
        strip = pixels[top : top + ROWS_PER_STRIP]
        yield (strip if codes is None else codes.take(strip)).tobytes()


def _tiles(pixels: Array, codes: Array | None, picture: Negative) -> Iterator[bytes]:
    def encoded(corner: tuple[int, int]) -> bytes:
        part = pixels[corner[0] :, corner[1] :][:TILE_PX, :TILE_PX]
        tile = np.zeros((TILE_PX, TILE_PX, part.shape[2]), np.uint16)
        tile[: len(part), : part.shape[1]] = part if codes is None else codes.take(part)
        if picture.compression == "jpegxl":
            return bytes(imagecodecs.jpegxl_encode(tile, lossless=True, effort=1, numthreads=1))
        space = "RGB" if tile.shape[2] == 3 else "GRAYSCALE"
        # darktable decodes no other predictor.
        return bytes(
            imagecodecs.jpeg8_encode(
                tile,
                lossless=True,
                predictor=1,
                bitspersample=16,
                colorspace=space,
                outcolorspace=space,
            )
        )

    tops, lefts = (range(0, side, TILE_PX) for side in pixels.shape[:2])
    with ThreadPoolExecutor(picture.threads, "dng") as pool:
        yield from pool.map(encoded, [(top, left) for top in tops for left in lefts])
