"""IPTC's older binary records (IIM), as the XMP properties that have replaced them."""

import struct

from ultraled_cli.files import xmp
from ultraled_cli.metadata import Properties

APPLICATION_RECORD, MARKER = 2, 0x1C
RESOURCE = b"8BIM\x04\x04"
PROPERTIES = {
    5: "dc:title",
    10: "photoshop:Urgency",
    15: "photoshop:Category",
    20: "photoshop:SupplementalCategories",
    25: "dc:subject",
    40: "photoshop:Instructions",
    80: "dc:creator",
    85: "photoshop:AuthorsPosition",
    90: "photoshop:City",
    92: "Iptc4xmpCore:Location",
    95: "photoshop:State",
    100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country",
    103: "photoshop:TransmissionReference",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    120: "dc:description",
    122: "photoshop:CaptionWriter",
}


def parse(data: bytes) -> Properties:
    """From bare records, or from Photoshop's resources, of which they are one."""
    at = 0
    if data[:1] != bytes([MARKER]):
        _, _, data = data.partition(RESOURCE)
        at = (data[0] + 2) // 2 * 2 + 4 if data else 0  # A padded name, and a length.
    found: dict[str, list[str]] = {}
    while at + 5 <= len(data) and data[at] == MARKER:
        record, dataset, length = struct.unpack_from(">xBBH", data, at)
        at += 5 + length
        if record == APPLICATION_RECORD and dataset in PROPERTIES:
            text = xmp.decoded(data[at - length : at]).strip()
            if text:
                found.setdefault(PROPERTIES[dataset], []).append(text)
    return {name: xmp.make(name, *values) for name, values in found.items()}
