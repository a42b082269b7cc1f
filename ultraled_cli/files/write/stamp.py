"""What each output says about itself: the source's tags, and the settings that made it."""

import json
from dataclasses import replace
from xml.sax.saxutils import quoteattr

from ultraled_cli import __version__
from ultraled_cli.files import exif, icc
from ultraled_cli.files.descriptions import CORRECTION_FLAGS
from ultraled_cli.files.xmp import NAMESPACES, descriptions, make, packet
from ultraled_cli.geometry import turned_size
from ultraled_cli.metadata import Property, Tags
from ultraled_cli.pictures import Picture

NAMESPACE = NAMESPACES["ultraled"]
DEFAULT_DPI, MAX_DPI = 72, 65535
CHROMA_POSITION, COMPONENTS, FLASHPIX_VERSION = 531, 37121, 40960
COLOUR_SPACE, WIDTH, HEIGHT = 40961, 40962, 40963
SRGB, NOT_SRGB = 1, 0xFFFF


def dpi(picture: Picture) -> tuple[float, float]:
    """Across and down the upright picture."""
    stated = picture.metadata.dpi or (DEFAULT_DPI, DEFAULT_DPI)
    across, down = (
        min(max(round(stated[axis], 2), 1), MAX_DPI)
        for axis in turned_size((0, 1), picture.metadata.orientation)
    )
    return across, down


def main_tags(picture: Picture) -> Tags:
    software = f"ultraled {__version__}".encode()
    return picture.metadata.main_tags | {
        exif.ORIENTATION: (exif.SHORT, (1,)),
        exif.SOFTWARE: (exif.ASCII, software),
    }


def exif_block(picture: Picture) -> bytes:
    """With every tag that the EXIF standard requires of a compressed picture."""
    height, width = picture.pixels.shape[:2]
    across, down = (((round(dots * 100), 100),) for dots in dpi(picture))
    main = main_tags(picture) | {
        exif.X_RESOLUTION: (exif.RATIONAL, across),
        exif.Y_RESOLUTION: (exif.RATIONAL, down),
        exif.RESOLUTION_UNIT: (exif.SHORT, (exif.INCH,)),
        CHROMA_POSITION: (exif.SHORT, (1,)),
    }
    is_srgb = picture.icc in (None, icc.profile("srgb"))
    tags = picture.metadata.exif_tags | {
        COMPONENTS: (exif.UNDEFINED, bytes((1, 2, 3, 0))),
        FLASHPIX_VERSION: (exif.UNDEFINED, b"0100"),
        COLOUR_SPACE: (exif.SHORT, (SRGB if is_srgb else NOT_SRGB,)),
        WIDTH: (exif.LONG, (width,)),
        HEIGHT: (exif.LONG, (height,)),
    }
    return exif.pack_exif(main, replace(picture.metadata, exif_tags=tags))


def settings_description(picture: Picture) -> str:
    """XMP with one JSON attribute, `ultraled:Settings`."""
    settings = quoteattr(json.dumps(picture.settings))
    return (
        f'<rdf:Description rdf:about="" xmlns:ultraled="{NAMESPACE}" ultraled:Settings={settings}/>'
    )


def properties(picture: Picture) -> list[Property]:
    flags = (
        make(CORRECTION_FLAGS[fault], "True") for fault in sorted(picture.metadata.lens_corrected)
    )
    return [*picture.metadata.xmp.values(), *flags]


def xmp(picture: Picture) -> bytes:
    return packet(settings_description(picture), descriptions(properties(picture)))
