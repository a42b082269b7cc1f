"""Which extensions belong to which kind of file."""

import os
from pathlib import Path

from ultraled_cli.errors import UltraledError
from ultraled_cli.options import MAX_MEGAPIXELS, Format

TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
DAMAGED = "damaged or incomplete; copy it again from its source"
OUTPUT_MARK = "_ultraled"
_RAW_NAMES = """
3fr arq arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf ori pef raf raw rw2 rwl sr2 srf srw
"""
RAW_SUFFIXES = frozenset(f".{name}" for name in _RAW_NAMES.split())
SUFFIX_FORMATS: dict[str, Format] = {
    ".tif": "tiff",
    ".tiff": "tiff",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".png": "png",
    ".webp": "webp",
    ".dng": "dng",
}
PHOTO_SUFFIXES = frozenset(SUFFIX_FORMATS) - {".dng"} | {".heic", ".heif", ".hif", ".avif"}
OTHER_PICTURE_SUFFIXES = frozenset({".bmp", ".gif", ".exr", ".jxl", ".psd", ".ppm", ".pdf", ".hdr"})
FORMAT_SUFFIXES: dict[Format, str] = {
    "tiff": ".tiff",
    "jpeg": ".jpg",
    "png": ".png",
    "webp": ".webp",
    "dng": ".dng",
    "ultrahdr": ".jpg",
}


def format_of(path: Path) -> Format | None:
    return SUFFIX_FORMATS.get(path.suffix.lower())


def names_a_file(output: str | None) -> bool:
    """Whether `-o` is a file's name rather than a folder's."""
    if output is None or output.endswith(("/", os.sep)) or os.path.isdir(output):
        return False
    return Path(output).suffix.lower() in PHOTO_SUFFIXES | RAW_SUFFIXES | OTHER_PICTURE_SUFFIXES


def check_size(height: int, width: int) -> None:
    """Called with a header's dimensions, before any pixels are decoded."""
    if height * width > MAX_MEGAPIXELS * 1e6:
        raise UltraledError(
            f"{width}×{height} is over the limit of {MAX_MEGAPIXELS} megapixels; crop or shrink it"
        )
