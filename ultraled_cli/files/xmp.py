"""Parsing and writing XMP packets (ISO 16684-1)."""

import codecs
import io
import re
from collections.abc import Iterable
from html import escape
from xml.etree import ElementTree

from ultraled_cli.metadata import Properties, Property

MAX_BYTES = 32 << 20
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
NAMESPACES = {
    "rdf": RDF,
    "xml": "http://www.w3.org/XML/1998/namespace",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "xmpDM": "http://ns.adobe.com/xmp/1.0/DynamicMedia/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "cc": "http://creativecommons.org/ns#",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "photomechanic": "http://ns.camerabits.com/photomechanic/1.0/",
    "acdsee": "http://ns.acdsee.com/iptc/1.0/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "mwg-kw": "http://www.metadataworkinggroup.com/schemas/keywords/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "ultraled": "urn:ultraled:settings:1",
}
"""Those that we read. Properties in any other, such as an editor's settings, are passed over."""
PREFIXES = {uri.rstrip("/"): prefix for prefix, uri in NAMESPACES.items()}
LISTS = {
    "Alt": ("dc:title", "dc:description", "dc:rights"),
    "Bag": ("dc:subject", "photoshop:SupplementalCategories"),
    "Seq": ("dc:creator",),
}
NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def decoded(data: bytes) -> str:
    """UTF-8, or Windows' Western code page where it isn't, without what XML can't hold."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    return NOT_IN_XML.sub("", text)


def parse(data: bytes) -> Properties:
    """Raises ValueError if the packet is damaged, too large, or could define entities."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"over {MAX_BYTES >> 20} MB")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    text = decoded(data)
    if not text.strip():
        return {}
    if "<!DOCTYPE" in text:
        raise ValueError("XML with a DOCTYPE")
    try:
        return _properties(text[text.find("<") : text.rfind(">") + 1])
    except ElementTree.ParseError, RecursionError:
        raise ValueError("damaged") from None


def _properties(text: str) -> Properties:
    prefixes = {NAMESPACES["xml"]: "xml"}
    taken = set(NAMESPACES)
    events = ElementTree.iterparse(io.StringIO(text), ["start-ns"])
    for _, (prefix, uri) in events:
        if uri not in prefixes:
            free = prefix if prefix and prefix not in taken else f"ns{len(prefixes)}"
            prefixes[uri] = PREFIXES.get(uri.rstrip("/"), free)
            taken.add(free)
    found: Properties = {}
    for rdf in events.root.iter(f"{{{RDF}}}RDF"):  # type: ignore[attr-defined]
        for description in rdf:
            for name, value in description.attrib.items():
                ElementTree.SubElement(description, name).text = value
            for element in description:
                uri, _, name = element.tag[1:].rpartition("}")
                if uri != RDF and uri.rstrip("/") in PREFIXES:
                    found[f"{prefixes[uri]}:{name}"] = _property(element, prefixes)
    return found


def _property(element: ElementTree.Element, prefixes: dict[str, str]) -> Property:
    used: dict[str, str] = {}

    def prefixed(name: str) -> str:
        if not name.startswith("{"):
            return name
        uri, _, local = name[1:].rpartition("}")
        used[prefixes[uri]] = NAMESPACES.get(prefixes[uri], uri)
        return f"{prefixes[uri]}:{local}"

    def written(node: ElementTree.Element) -> str:
        name = prefixed(node.tag)
        attributes = "".join(f' {prefixed(key)}="{escape(text)}"' for key, text in node.items())
        inside = "".join(map(written, node)) if len(node) else escape(node.text or "")
        return f"<{name}{attributes}>{inside}</{name}>"

    xml = written(element)
    namespaces = tuple(pair for pair in used.items() if pair[0] not in ("rdf", "xml"))
    return Property(xml, namespaces, tuple(filter(None, map(str.strip, element.itertext()))))


def make(name: str, *values: str) -> Property:
    """A property of plain text, or a list where its schema has one."""
    inside = escape(values[0])
    for kind, names in LISTS.items():
        if name in names:
            start = '<rdf:li xml:lang="x-default">' if kind == "Alt" else "<rdf:li>"
            items = values[:1] if kind == "Alt" else values
            inside = "".join(f"{start}{escape(value)}</rdf:li>" for value in items)
            inside = f"<rdf:{kind}>{inside}</rdf:{kind}>"
    prefix = name.partition(":")[0]
    return Property(f"<{name}>{inside}</{name}>", ((prefix, NAMESPACES[prefix]),), values)


def first(properties: Properties, *names: str) -> str | None:
    """The first value of the first of these properties that has one."""
    return next(
        (text for name in names if name in properties for text in properties[name].values), None
    )


def descriptions(properties: Iterable[Property]) -> str:
    groups: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for each in properties:
        groups.setdefault(each.namespaces, []).append(each.xml)
    return "".join(
        '<rdf:Description rdf:about=""'
        + "".join(f' xmlns:{prefix}="{escape(uri)}"' for prefix, uri in namespaces)
        + f">{''.join(elements)}</rdf:Description>"
        for namespaces, elements in groups.items()
    )


def document(*parts: str) -> str:
    """The XML around `rdf:Description` elements."""
    inside = f'<rdf:RDF xmlns:rdf="{RDF}">{"".join(parts)}</rdf:RDF>'
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{inside}</x:xmpmeta>'


def packet(*parts: str) -> bytes:
    start = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    return f'{start}{document(*parts)}<?xpacket end="w"?>'.encode()
