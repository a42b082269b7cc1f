"""Opening a RAW file of any make."""

from pathlib import Path
from typing import BinaryIO

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.exif import read_raw_metadata
from ultraled_cli.files.kinds import DAMAGED, PHOTO_SUFFIXES
from ultraled_cli.files.read import libraw
from ultraled_cli.files.read.dng import read_dng
from ultraled_cli.files.read.maker_lens import with_makers_lens
from ultraled_cli.files.read.metadata import with_descriptions
from ultraled_cli.files.read.original import makers_tables
from ultraled_cli.files.read.tiff_checks import open_tiff
from ultraled_cli.files.read.zero_tail import decode_if_whole
from ultraled_cli.files.sidecar import with_sidecar
from ultraled_cli.frames import Original, RawFrame
from ultraled_cli.metadata import Metadata

NOT_RAW = "a finished picture, not a RAW file; brighten it with `ultraled rise`"


def read_raw(path: Path, black_level: float | None = None) -> RawFrame:
    with path.open("rb") as file:
        head = file.read(12)
        if not head:
            raise UltraledError("empty; copy it from the card again")
        if head.startswith((b"\xff\xd8\xff", b"\x89PNG")):
            raise UltraledError(NOT_RAW)
        try:
            metadata = with_sidecar(with_descriptions(read_raw_metadata(file), file), path)
            frame = decode_if_whole(file, lambda content: _decode(content, metadata, black_level))
            return with_makers_lens(frame, file)
        except UltraledError:
            # A few old cameras name their RAW files .tif, so the name alone can't decide.
            if path.suffix.lower() in PHOTO_SUFFIXES:
                raise UltraledError(NOT_RAW) from None
            raise
        except MemoryError:
            raise
        except Exception as error:  # Codecs and tag parsers each have their own errors.
            raise UltraledError(DAMAGED) from error


def _decode(file: BinaryIO, metadata: Metadata, black_level: float | None) -> RawFrame:
    tiff = open_tiff(file)
    if tiff and (frame := read_dng(tiff, metadata, black_level)):
        return frame
    data, colour, metadata, jpeg = libraw.read_sensor(file, metadata)
    samples, layout, black_dn, is_measured = data.above_black(black_level)
    white_dn = data.white - black_dn
    return RawFrame(
        samples,
        layout,
        white_dn,
        colour,
        metadata,
        black_dn,
        black_is_measured=is_measured,
        original=Original(jpeg, raw_tags=makers_tables(tiff)),
    )


def read_exposure(path: Path) -> Metadata:
    """The tags of a reference picture, RAW or not. Pixels are decoded only if the tags fall short."""
    with path.open("rb") as file:
        metadata = read_raw_metadata(file)
    if (metadata.iso and metadata.shutter_s) or path.suffix.lower() in PHOTO_SUFFIXES:
        return metadata
    return read_raw(path).metadata
