"""What each output says about itself: the source's tags, and the settings that made it."""

import json
from xml.sax.saxutils import quoteattr

from ultraled_cli import __version__
from ultraled_cli.files import exif
from ultraled_cli.metadata import Tags
from ultraled_cli.pictures import Picture

NAMESPACE = "urn:ultraled:settings:1"


def main_tags(picture: Picture) -> Tags:
    software = f"ultraled {__version__}".encode()
    return picture.metadata.main_tags | {
        exif.ORIENTATION: (exif.SHORT, (1,)),
        exif.SOFTWARE: (exif.ASCII, software),
    }


def exif_block(picture: Picture) -> bytes:
    return exif.pack_exif(main_tags(picture), picture.metadata)


def xmp_packet(*descriptions: str) -> bytes:
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f"{''.join(descriptions)}</rdf:RDF></x:xmpmeta>"
    ).encode()


def settings_description(picture: Picture) -> str:
    """XMP with one JSON attribute, `ultraled:Settings`."""
    settings = quoteattr(json.dumps(picture.settings))
    return (
        f'<rdf:Description rdf:about="" xmlns:ultraled="{NAMESPACE}" ultraled:Settings={settings}/>'
    )


def xmp(picture: Picture) -> bytes:
    return xmp_packet(settings_description(picture))
