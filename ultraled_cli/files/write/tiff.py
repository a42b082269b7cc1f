"""Writing TIFF, and linear DNG, which is a TIFF with a camera's tags."""

import io
import struct
from typing import Any, BinaryIO

import numpy as np
import tifffile

from ultraled_cli.colour import xyz_to_camera
from ultraled_cli.files import exif
from ultraled_cli.files.dng_tags import LINEAR_RAW, Tag, rationals
from ultraled_cli.files.write import stamp
from ultraled_cli.metadata import Tags
from ultraled_cli.pictures import Picture

D65_ILLUMINANT = 21
ROWS_PER_STRIP = 64


def extra_tags(tags: Tags) -> list[tuple[int, int, int, Any, bool]]:
    return [
        (
            int(code),
            kind,
            len(value),
            value if isinstance(value, bytes) else np.ravel(value).tolist(),
            True,
        )
        for code, (kind, value) in tags.items()
    ]


def _first_page(picture: Picture, more: Tags) -> dict[str, Any]:
    tags = stamp.main_tags(picture) | more | {exif.XMP: (exif.BYTE, stamp.xmp(picture))}
    # tifffile refuses pointers to the EXIF and GPS directories, so the codes before them stand in.
    tags |= {code - 1: (exif.LONG, (0,)) for code in exif.sub_directories(picture.metadata)}
    named = {"software": tags.pop(exif.SOFTWARE), "description": tags.pop(exif.DESCRIPTION, None)}
    return {key: tag and tag[1] for key, tag in named.items()} | {
        "extratags": extra_tags(tags),
        "metadata": None,
    }


def _append_directories(file: BinaryIO, picture: Picture) -> None:
    file.seek(0)
    stand_ins = tifffile.TiffFile(file, name="output").pages.first.tags
    for code, tags in exif.sub_directories(picture.metadata).items():
        file.write(bytes(file.seek(0, io.SEEK_END) % 2))
        start = file.tell()
        file.write(exif.pack_directory(tags, start))
        file.seek(stand_ins[code - 1].offset)
        file.write(struct.pack("<HHII", code, exif.LONG, 1, start))


def write_tiff(file: BinaryIO, picture: Picture) -> None:
    pixels = picture.pixels
    channels = pixels.shape[2]
    with tifffile.TiffWriter(file, byteorder="<") as tiff:
        tiff.write(
            pixels[..., 0] if channels == 1 else pixels,
            photometric="rgb" if channels > 2 else "minisblack",
            planarconfig="contig" if channels > 1 else None,
            extrasamples=None if channels % 2 else ["unassalpha"],
            rowsperstrip=ROWS_PER_STRIP,
            iccprofile=picture.icc,
            **_first_page(picture, {}),
        )
    _append_directories(file, picture)


def write_dng(file: BinaryIO, picture: Picture) -> None:
    """A preview first and the camera's RGB in a sub-directory, uncompressed, as editors expect."""
    assert picture.camera is not None and picture.preview is not None
    pixels, (black, white) = picture.pixels, picture.levels
    channels = pixels.shape[2]
    colour: Tags = {
        Tag.VERSION: (exif.BYTE, bytes((1, 4, 0, 0))),
        Tag.BACKWARD_VERSION: (exif.BYTE, bytes((1, 2, 0, 0))),
        Tag.CAMERA_MODEL: (exif.ASCII, (picture.metadata.camera or "Unknown camera").encode()),
        Tag.BASELINE_EXPOSURE: (exif.SIGNED_RATIONAL, rationals(np.array(picture.baseline_ev))),
    }
    for code in (exif.MAKE, exif.MODEL):
        colour[code] = picture.metadata.main_tags.get(code, (exif.ASCII, b"Unknown"))
    if channels == 3:
        assert picture.camera.neutral is not None
        colour[Tag.COLOUR_MATRIX_1] = exif.SIGNED_RATIONAL, rationals(xyz_to_camera(picture.camera))
        colour[Tag.ILLUMINANT_1] = exif.SHORT, (D65_ILLUMINANT,)
        colour[Tag.NEUTRAL] = exif.RATIONAL, rationals(picture.camera.neutral)
        colour |= picture.camera.dng_tags
    levels: Tags = {
        Tag.BLACK_REPEAT: (exif.SHORT, (1, 1)),
        Tag.BLACK: (exif.LONG, (int(black),) * channels),
        Tag.WHITE: (exif.LONG, (int(white),) * channels),
    }
    with tifffile.TiffWriter(file, byteorder="<") as tiff:
        tiff.write(
            picture.preview,
            photometric="rgb",
            subfiletype=1,
            subifds=1,
            **_first_page(picture, colour),
        )
        tiff.write(
            pixels if channels == 3 else pixels[..., 0],
            photometric="rgb" if channels == 3 else "minisblack",
            planarconfig="contig" if channels == 3 else None,
            subfiletype=0,
            rowsperstrip=ROWS_PER_STRIP,
            software=False,
            metadata=None,
            extratags=extra_tags(levels),
        )
    # tifffile won't write linear raw with one sample, so the kind is set afterwards.
    file.seek(0)
    written = tifffile.TiffFile(file, name="output", mode="r+")
    written.pages.first.pages[0].tags["PhotometricInterpretation"].overwrite(LINEAR_RAW)  # type: ignore[index,union-attr]
    _append_directories(file, picture)
