"""Saving a simulated frame as a camera would, so that other programs can be given it too."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import tifffile

from ultraled_cli.files import exif
from ultraled_cli.files.dng_tags import CFA, D65_ILLUMINANT, LINEAR_RAW, Tag, rationals
from ultraled_cli.files.write.tiff import extra_tags
from ultraled_cli.frames import RawFrame
from ultraled_cli.metadata import Tags

BLACK_DN = 512


def write_frame(path: Path, frame: RawFrame, *, iso: int, shutter_s: Fraction) -> None:
    """An uncompressed Bayer, X-Trans or linear DNG, with no noise profile."""
    pattern, colour = frame.layout.pattern, frame.colour
    assert colour.xyz_to_camera is not None and colour.neutral is not None
    white, channels = int(frame.white_dn) + BLACK_DN, 3 if pattern is None else 1
    tags: Tags = {
        exif.MAKE: (exif.ASCII, b"ultraled"),
        exif.MODEL: (exif.ASCII, b"Simulated"),
        exif.SHUTTER: (exif.RATIONAL, (shutter_s.as_integer_ratio(),)),
        exif.ISO: (exif.SHORT, (iso,)),
        Tag.VERSION: (exif.BYTE, bytes((1, 4, 0, 0))),
        Tag.CAMERA_MODEL: (exif.ASCII, b"ultraled Simulated"),
        Tag.BLACK: (exif.SHORT, (BLACK_DN,) * channels),
        Tag.WHITE: (exif.SHORT, (white,) * channels),
        Tag.COLOUR_MATRIX_1: (exif.SIGNED_RATIONAL, rationals(colour.xyz_to_camera)),
        Tag.NEUTRAL: (exif.RATIONAL, rationals(colour.neutral)),
        Tag.ILLUMINANT_1: (exif.SHORT, (D65_ILLUMINANT,)),
    }
    if pattern is not None:
        tags[Tag.CFA_REPEAT] = exif.SHORT, pattern.shape
        tags[Tag.CFA_PATTERN] = exif.BYTE, pattern.astype(np.uint8).tobytes()
    tifffile.imwrite(
        path,
        (frame.samples + BLACK_DN).clip(0, white).astype(np.uint16),
        photometric=LINEAR_RAW if pattern is None else CFA,
        planarconfig="contig" if pattern is None else None,
        metadata=None,
        extratags=extra_tags(tags),
    )
