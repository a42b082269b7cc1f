"""Lenses with known faults, and the tags that tell of them, independent of the code under test."""

import struct

import cv2
import numpy as np
from shots import NEUTRAL, decode, shown

HEIGHT, WIDTH, PITCH = 192, 288, 24
RADIUS = np.hypot(HEIGHT, WIDTH) / 2
Y, X = np.mgrid[:HEIGHT, :WIDTH] + 0.5
POINTS = (X - WIDTH / 2 + 1j * (Y - HEIGHT / 2)) / RADIUS
"""Each pixel as x + iy, in half-diagonals from the middle."""


def undone(draw):
    """The points of the true scene that a lens draws at each pixel."""
    true = POINTS
    for _ in range(25):
        true = true + 0.8 * (POINTS - draw(true))
    return true


def radial(scale):
    return lambda z: z * scale(abs(z))


def dots(true):
    """Camera RGB of a square grid of soft dots."""
    x, y = ((part * RADIUS) % PITCH - PITCH / 2 for part in (true.real, true.imag))
    return (0.02 + 0.3 * np.exp(-(x**2 + y**2) / 8))[..., None] * NEUTRAL


def grid_error_px(result):
    """How far the worst dot lies from a square grid of any size and place."""
    light = shown(result)[..., 1]
    weights = (light - (light.max() + 2 * np.median(light)) / 3).clip(0)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(np.uint8(weights > 0))
    found = []
    for label in range(1, count):
        left, top, width, height, _ = boxes[label]
        if min(left, top) > 1 and left + width < WIDTH - 1 and top + height < HEIGHT - 1:
            found.append(np.average(POINTS[labels == label], weights=weights[labels == label]))
    found = np.array(found) * RADIUS
    assert len(found) > 50
    pitch = np.median(np.sort(abs(found[:, None] - found), 1)[:, 1])
    steps = (found - found[abs(found).argmin()]) / pitch
    ideal = np.c_[steps.real.round() + 1j * steps.imag.round(), np.ones(len(found))]
    return abs(ideal @ np.linalg.lstsq(ideal, found)[0] - found).max()


def unevenness(result):
    """Of a `fusion` result at a ratio of 1: the worst block and colour, against the middle."""
    blocks = decode(shown(result)).reshape(HEIGHT // 8, 8, WIDTH // 8, 8, 3).mean((1, 3))
    return abs(blocks / blocks[HEIGHT // 16, WIDTH // 16] - 1).max()


def blobs(true):
    """A grey scene whose edges face every way."""
    x, y = true.real * RADIUS, true.imag * RADIUS
    field = np.sin(x / 5 + 2 * np.sin(y / 11)) + np.sin(y / 6 + 2 * np.sin(x / 13))
    return 0.165 + 0.135 * np.tanh(4 * field)


def fringed(red, blue):
    """Camera RGB of `blobs`, with red and blue drawn at these scales."""
    return np.dstack([blobs(POINTS / scale) for scale in (red, 1, blue)]) * NEUTRAL


def fringe(camera_rgb):
    """The 99th percentile of colour in what should be grey, as a share of the edges' step."""
    balanced = (camera_rgb / NEUTRAL)[4:-4, 4:-4]
    return np.percentile(abs(balanced[..., ::2] - balanced[..., 1:2]), 99) / 0.27


def warp(*planes, centre=(0.5, 0.5)):
    return struct.pack(">I", len(planes)) + np.r_[np.ravel(planes), centre].astype(">f8").tobytes()


def vignette(*terms, centre=(0.5, 0.5)):
    return struct.pack(">7d", *terms, *[0] * (5 - len(terms)), *centre)


def gain_map(gains, planes=3):
    rows, columns, depth = gains.shape
    steps = 1 / (rows - 1), 1 / (columns - 1)
    head = struct.pack(
        ">10I4dI", 0, 0, HEIGHT, WIDTH, 0, planes, 1, 1, rows, columns, *steps, 0, 0, depth
    )
    return head + gains.astype(">f4").tobytes()


def sony_table(tag, *curves):
    knots = (np.arange(16) + 0.5) / 15
    values = np.concatenate([curve(knots) for curve in curves]).round().astype(int).tolist()
    return tag, "h", len(values) + 1, [len(values), *values]


def directory(offset, entries):
    """A little-endian TIFF directory that will lie at `offset`. Entries are (tag, type, count, bytes)."""
    head, rest = struct.pack("<H", len(entries)), b""
    for tag, kind, count, data in entries:
        place = struct.pack("<I", offset + 6 + 12 * len(entries) + len(rest))
        head += struct.pack("<HHI", tag, kind, count)
        head, rest = (
            (head + place, rest + data) if len(data) > 4 else (head + data.ljust(4, b"\0"), rest)
        )
    return head + bytes(4) + rest


def pointer(tag, offset, kind=13):
    return tag, kind, 1, struct.pack("<I", offset)


def raf(distortion, ca, vignetting, crop_mode=0):
    """Each table is a list of numbers, after the first that Fujifilm writes."""
    entries = [
        (
            tag,
            10,
            len(table) + 1,
            b"".join(struct.pack("<ii", round(v * 1e6), 10**6) for v in [327.7, *table]),
        )
        for tag, table in ((0xF00B, distortion), (0xF00F, ca), (0xF010, vignetting))
    ]
    tiff = b"II*\0\x08\0\0\0" + directory(8, [pointer(0xF000, 26)]) + directory(26, entries)
    note = b"FUJIFILM\x0c\0\0\0" + directory(12, [(0x104D, 3, 1, bytes([crop_mode]))])
    exif = b"Exif\0\0" + with_maker_note(b"II*\0", b"FUJIFILM\0", note)
    jpeg = b"\xff\xd8\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + b"\xff\xda\0\2\xff\xd9"
    head = b"FUJIFILMCCD-RAW 0201FF129502X-T3".ljust(60, b"\0") + b"0100".ljust(24, b"\0")
    head += struct.pack(">6I", 160, len(jpeg), 0, 0, 160 + len(jpeg), len(tiff))
    return head.ljust(160, b"\0") + jpeg + tiff


def with_maker_note(magic, make, note):
    main = directory(8, [(271, 2, len(make), make), pointer(34665, 64, 4)]).ljust(56, b"\0")
    return magic + b"\x08\0\0\0" + main + directory(64, [(37500, 7, len(note), note)])


def orf(distortion, ca, mark=b"OLYMPUS\0II\x03\0"):
    entries = [
        (tag, 11, len(table), np.array(table, "<f4").tobytes())
        for tag, table in ((0x150A, distortion), (0x150C, ca))
    ]
    start = len(mark) + 18
    note = mark + directory(len(mark), [pointer(0x2040, start)]) + directory(start, entries)
    return with_maker_note(b"IIRO", b"OLYMPUS CORPORATION\0", note)


def rw2(a, b, c, scale=0.0, is_on=True):
    words = np.zeros(16, "<i2")
    words[[8, 4, 11, 5]], words[7], words[12] = np.array([a, b, c, scale]) * 32768, is_on, RADIUS
    return b"IIU\0\x08\0\0\0" + directory(8, [(0x119, 7, 32, words.tobytes())])
