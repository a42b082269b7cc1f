"""The XMP files in which editors keep what they know of a picture beside it."""

import os
from itertools import product
from pathlib import Path

from ultraled_cli.errors import describe
from ultraled_cli.files import xmp
from ultraled_cli.files.descriptions import overridden, unread
from ultraled_cli.metadata import Metadata


def sidecars(path: Path) -> list[Path]:
    """Lightroom's NAME.xmp and then darktable's NAME.EXT.xmp, where they exist.

    Their spellings are tried, since listing a large folder for each of its files would be slow.
    """
    found = []
    for extension in ("", path.suffix):
        spellings = product(_cases(path.stem), _cases(extension), _cases(".xmp"))
        paths = (path.with_name("".join(parts)) for parts in spellings)
        found += [next(filter(os.path.isfile, paths), None)]
    return [sidecar for sidecar in dict.fromkeys(found) if sidecar]


def _cases(text: str) -> list[str]:
    return list(dict.fromkeys((text, text.lower(), text.upper(), text.title())))


def with_sidecar(metadata: Metadata, path: Path) -> Metadata:
    for sidecar in sidecars(path):
        try:
            with sidecar.open("rb") as file:
                metadata = overridden(metadata, xmp.parse(file.read(xmp.MAX_BYTES + 1)))
        except (ValueError, OSError) as error:
            why = describe(error) if isinstance(error, OSError) else str(error)
            metadata = unread(metadata, sidecar.name, why)
    return metadata
