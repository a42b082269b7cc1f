"""Whether a camera's name for a lens, and a database's, surely mean the same one."""

import re
from typing import NamedTuple

_NUMBER = r"\d+(?:\.\d+)?"
_RANGE = rf"({_NUMBER})(?:\s*-\s*({_NUMBER}))?"
_FOCAL = re.compile(rf"{_RANGE}\s*(?:mm|(?=/f))")
_APERTURE = re.compile(rf"(?:(?<![a-z])f/?\s?|\b1:){_RANGE}")
_APERTURE_THEN_FOCAL = re.compile(rf"(?<![\d.])(?:1:|f)?({_RANGE})/({_RANGE})(?:\s*mm)?")
_CATALOGUE_CODE = re.compile(r"\(\w{4,}\)|\b[abf]?\d{3}\b")

_SPELLINGS = {"art": "a", "contemporary": "c", "sports": "s", "mark": "", "mk": ""}
_DESCRIPTIVE = {
    *("af", "asph", "aspherical", "carl", "digital", "ed", "if", "lens", "mega", "nikkor", "ois"),
    *("power", "pro", "smc", "t", "zoom", "zuiko"),
}
"""Words that are often left out, and never tell two lenses of one maker and size apart."""
_VERSIONS = frozenset(
    ["ii", "iii", "iv", "g2", "is", "vr", "vc", "os", "oss", "stm", "usm", "pz", "macro"]
)


class LensName(NamedTuple):
    focal_mm: tuple[float, float]
    apertures: tuple[float, float]
    words: frozenset[str]

    def is_sized_like(self, other: LensName) -> bool:
        return self.focal_mm == other.focal_mm and self.apertures == other.apertures

    def is_same(self, entry: LensName, maker: str) -> bool:
        """Both have the same words, apart from the entry's maker. A bare size names no lens."""
        brand = _words(maker.lower())
        return (
            self.is_sized_like(entry)
            and bool(self.words)
            and self.words - brand == entry.words - brand
        )

    def abbreviates(self, entry: LensName) -> bool:
        """For a zoom, which many cameras name by little more than its size."""
        is_other_version = self.words and (entry.words - self.words) & _VERSIONS
        return (
            self.focal_mm[0] < self.focal_mm[1]
            and self.words <= entry.words
            and not is_other_version
        )


def parse_name(name: str) -> LensName | None:
    """None unless it gives the focal length and the aperture."""
    text = _APERTURE_THEN_FOCAL.sub(r" \4mm f/\1 ", name.lower()[:200])
    ranges = []
    for pattern in (_FOCAL, _APERTURE):
        if not (found := pattern.search(text)):
            return None
        ranges.append((float(found[1]), float(found[2] or found[1])))
        text = f"{text[: found.start()]} {text[found.end() :]}"
    return LensName(ranges[0], ranges[1], _words(_CATALOGUE_CODE.sub(" ", text)))


def _words(text: str) -> frozenset[str]:
    # EF-S and AF-P are single words, and O.I.S. is one too.
    joined = re.sub(r"\b([ear]f)-(?=[a-z]\b)|\b([a-z])\.(?=[a-z]\b)", r"\1\2", text)
    words = {_SPELLINGS.get(word, word) for word in re.findall(r"[^\W_]+", joined)}
    return frozenset(words - _DESCRIPTIVE - {""})
