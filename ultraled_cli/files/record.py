"""What an output says of the job that made it. It names no file and no place.

The record is one word in the output's XMP, so that it is found by a search, in any format and
however an editor has laid the XMP out since.
"""

import io
import re
import struct
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from ultraled_cli.files.fingerprint import DIGEST_CHARS, digest, fingerprint
from ultraled_cli.files.spans import PNG_MAGIC, contents_of, png_chunks, read_at

MARK = "ultraled1"
_WORD = re.compile((MARK + f":([0-9a-f]{{{DIGEST_CHARS}}})" * 4 + ":((?:[0-9a-f]{16})*):").encode())
USUAL_HEAD_BYTES, HEAD_BYTES, TAIL_BYTES = 1 << 16, 8 << 20, 1 << 20


@dataclass(frozen=True)
class Record:
    """Four digests, and the values that `--lock` held."""

    source: str
    role: str
    """The command, and whether this is the picture, a preview, a crop or a sheet."""
    recipe: str
    """Everything else that shapes the picture."""
    seal: str = "0" * DIGEST_CHARS
    """The output's own picture, as it was written."""
    lock: tuple[float, ...] = ()

    def __str__(self) -> str:
        lock = struct.pack(f">{len(self.lock)}d", *self.lock).hex()
        return ":".join([MARK, self.source, self.role, self.recipe, self.seal, lock, ""])

    @property
    def owner(self) -> tuple[str, str]:
        return self.source, self.role


def read_record(path: Path) -> Record | None:
    """None if the file has none, or can't be read."""
    try:
        with path.open("rb") as file:
            found = _find(file)
    except OSError:
        return None
    return found and found[1]


def is_unedited(path: Path, record: Record) -> bool:
    """Whether the picture is as it was written. Ratings and keywords may have changed."""
    with path.open("rb") as file:
        return _seal_of(file) == record.seal


def seal(file: BinaryIO) -> None:
    """Complete the record in a file that has just been encoded."""
    found = _find(file)
    assert found is not None, "every format carries the record"
    offset, record = found
    word = str(replace(record, seal=_seal_of(file))).encode()
    file.seek(offset)
    file.write(word)
    if read_at(file, 0, 4) == PNG_MAGIC:
        start, length = next(span for _, span in png_chunks(file) if sum(span) > offset)
        checksum = zlib.crc32(read_at(file, start - 4, length + 4))
        file.seek(start + length)
        file.write(checksum.to_bytes(4))


def _seal_of(file: BinaryIO) -> str:
    contents = contents_of(file)
    # A retouch may fall between the fingerprint's spots, but the editor signs the file.
    return digest(fingerprint(file, contents.spans), contents.software)


def _find(file: BinaryIO) -> tuple[int, Record] | None:
    tail = max(file.seek(0, io.SEEK_END) - TAIL_BYTES, 0)
    for start, length in ((0, USUAL_HEAD_BYTES), (tail, TAIL_BYTES), (0, HEAD_BYTES)):
        if match := _WORD.search(read_at(file, start, length)):
            source, role, recipe, sealed, lock = (part.decode() for part in match.groups())
            values = struct.unpack(f">{len(lock) // 16}d", bytes.fromhex(lock))
            return start + match.start(), Record(source, role, recipe, sealed, values)
    return None
