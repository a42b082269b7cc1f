"""What every result goes through last: `--size`, `--strip`, and tags that count its pixels."""

import re
from contextlib import suppress
from dataclasses import replace

from ultraled_cli.files import exif, xmp
from ultraled_cli.metadata import Metadata, Properties
from ultraled_cli.options import Options
from ultraled_cli.pictures import Picture
from ultraled_cli.pipelines.resize import shrunk

PLACES = re.compile(
    r"[<\s][\w.-]+:(GPS\w*|\w*[Ll]ocation\w*|City|State|Country\w*|coverage|CreatorContactInfo)[\s=/>]"
)
"""An element or attribute that holds a place, at any depth of a property."""
PANORAMA_PX = (
    *("CroppedAreaImageWidthPixels", "CroppedAreaImageHeightPixels"),
    *("CroppedAreaLeftPixels", "CroppedAreaTopPixels"),
    *("FullPanoWidthPixels", "FullPanoHeightPixels"),
)
FACE_REGIONS = ("mwg-rs:", "MP:")


def for_export(picture: Picture, options: Options) -> Picture:
    full_width = picture.pixels.shape[1]
    if options.size:
        picture = shrunk(picture, options.size)
    metadata = picture.metadata
    stale: tuple[str, ...] = ("GPano:",) if options.compare else ()
    if options.compare or options.crop or metadata.orientation != 1:
        stale += FACE_REGIONS
    properties = {name: kept for name, kept in metadata.xmp.items() if not name.startswith(stale)}
    # A panorama that doesn't state its size in numbers has none to correct.
    with suppress(LookupError, ValueError, ArithmeticError):
        if options.crop or options.preview or picture.pixels.shape[1] != full_width:
            properties |= _panorama(properties, picture, options)
    metadata = replace(metadata, xmp=properties)
    if options.strip == "location":
        metadata = _without_places(metadata)
    elif options.strip == "all":
        metadata = _bare(metadata, keep_camera=picture.camera is not None)
    return replace(picture, metadata=metadata)


def _panorama(properties: Properties, picture: Picture, options: Options) -> Properties:
    """Where the new pixels lie on the sphere."""
    width, _, left, top, *sphere = (
        float(properties[f"GPano:{name}"].values[0]) for name in PANORAMA_PX
    )
    x, y, width, _ = options.crop or (0, 0, width, 0)
    scale = picture.pixels.shape[1] / width
    values = (*picture.pixels.shape[1::-1], *(scale * px for px in (left + x, top + y, *sphere)))
    return {
        f"GPano:{name}": xmp.make(f"GPano:{name}", str(round(value)))
        for name, value in zip(PANORAMA_PX, values, strict=True)
    }


def _without_places(metadata: Metadata) -> Metadata:
    properties = {name: kept for name, kept in metadata.xmp.items() if not PLACES.search(kept.xml)}
    return replace(metadata, gps_tags={}, xmp=properties)


def _bare(metadata: Metadata, *, keep_camera: bool) -> Metadata:
    """Editors can't develop a DNG that doesn't name its camera."""
    bare = Metadata(orientation=metadata.orientation, lens_corrected=metadata.lens_corrected)
    if not keep_camera:
        return bare
    tags = {
        code: tag for code, tag in metadata.main_tags.items() if code in (exif.MAKE, exif.MODEL)
    }
    return replace(bare, make=metadata.make, model=metadata.model, main_tags=tags)
