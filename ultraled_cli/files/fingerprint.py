"""Telling pictures apart without decoding them, whatever their names and ratings."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import BinaryIO

from ultraled_cli.files.spans import Span, read_at

DIGEST_CHARS = 16
WHOLE_BYTES = 4 << 20
SPOTS, SPOT_BYTES = 16, 16 << 10


def digest(*facts: object) -> str:
    """For text, numbers and bytes, and tuples, lists and dicts of them."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:DIGEST_CHARS]


def fingerprint(file: BinaryIO, spans: list[Span], *, whole: bool = False) -> str:
    """A large picture is known by its length and by evenly spread spots.

    That is enough where a change reaches all over: two exposures differ in their noise
    everywhere, and an edit moves the rest of a compressed stream.
    """
    lengths = [length for _, length in spans]
    hashed = hashlib.sha256(ascii(lengths).encode())
    for start, length in spans if whole or sum(lengths) <= WHOLE_BYTES else _spots(spans):
        for offset in range(start, start + length, WHOLE_BYTES):
            hashed.update(read_at(file, offset, min(WHOLE_BYTES, start + length - offset)))
    return hashed.hexdigest()[:DIGEST_CHARS]


def _spots(spans: list[Span]) -> Iterator[Span]:
    ends = list(accumulate(length for _, length in spans))
    for spot in range(SPOTS):
        position = (ends[-1] - SPOT_BYTES) * spot // (SPOTS - 1)
        index = bisect_right(ends, position)
        left = ends[index] - position
        yield sum(spans[index]) - left, min(left, SPOT_BYTES)
