"""Writing TIFF, and the tags that a DNG shares with it."""

import io
import struct
from typing import Any, BinaryIO

import numpy as np
import tifffile

from ultraled_cli.files import exif
from ultraled_cli.files.write import stamp
from ultraled_cli.metadata import Tags
from ultraled_cli.pictures import Picture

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


def first_page(picture: Picture, more: Tags) -> dict[str, Any]:
    tags = stamp.main_tags(picture) | more | {exif.XMP: (exif.BYTE, stamp.xmp(picture))}
    # tifffile refuses pointers to the EXIF and GPS directories, so the codes before them stand in.
    tags |= {code - 1: (exif.LONG, (0,)) for code in exif.sub_directories(picture.metadata)}
    named = {"software": tags.pop(exif.SOFTWARE), "description": tags.pop(exif.DESCRIPTION, None)}
    return {key: tag and tag[1] for key, tag in named.items()} | {
        "extratags": extra_tags(tags),
        "metadata": None,
        "resolution": stamp.dpi(picture),
        "resolutionunit": exif.INCH,
    }


def append_directories(file: BinaryIO, picture: Picture) -> None:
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
            **first_page(picture, {}),
        )
    append_directories(file, picture)
