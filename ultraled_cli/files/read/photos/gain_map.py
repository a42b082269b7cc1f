"""Reading the gain map that follows the picture in an Ultra HDR JPEG."""

import struct
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ultraled_cli.errors import UltraledError
from ultraled_cli.files import xmp
from ultraled_cli.files.containers import APP2, JPEG_START, jpeg_blocks, jpeg_end, jpeg_xmp
from ultraled_cli.files.descriptions import unread
from ultraled_cli.files.read.photos.decoded import Decoded, pixels_and_info
from ultraled_cli.frames import Array
from ultraled_cli.pictures import HdrScale

ISO_PREFIX = b"urn:iso:std:iso:ts:21496:-1\0"
THREE_CHANNELS, ONE_DENOMINATOR, BASE_IS_HDR = 0x80, 0x08, 0x04
MOST_IMAGES, MOST_EV = 8, 16
APPLE_MAP = b"apple:photo:2020:aux:hdrgainmap"


class Coding(NamedTuple):
    """Each has one value, or one for each channel."""

    low_ev: Array
    high_ev: Array
    gamma: Array
    sdr_offset: Array
    hdr_offset: Array
    headroom_ev: Array
    """Except this: the two of `HdrScale`."""


def with_gain_map(decoded: Decoded, data: bytes, picture_end: int) -> Decoded:
    """A gain map that can't be used is left out with a warning, since the picture is whole."""
    announced = b"".join(jpeg_xmp(data)[:1])
    if b"hdr-gain-map" not in announced and not jpeg_blocks(data, APP2, ISO_PREFIX):
        return without_gain_map(decoded) if data.find(APPLE_MAP, picture_end) > 0 else decoded
    try:
        values, scale = _on_one_scale(*_find(data, picture_end))
    except UltraledError, ValueError, LookupError, OSError, struct.error:
        return without_gain_map(decoded, "cut or damaged")
    return replace(decoded, hdr_gain=values, hdr_scale=scale)


def without_gain_map(decoded: Decoded, why: str = "not in Ultra HDR's form") -> Decoded:
    return replace(decoded, metadata=unread(decoded.metadata, "its gain map", why))


def _find(data: bytes, start: int) -> tuple[Array, Coding]:
    """The images are walked, because editors leave the offsets in the file's index stale."""
    for _ in range(MOST_IMAGES):
        start = data.index(JPEG_START, start)
        end = jpeg_end(data, start) or start
        image, start = data[start:end], end
        if coding := _from_xmp(image) or _from_iso(image):
            return pixels_and_info(image)[0], coding
    raise LookupError


def _from_xmp(image: bytes) -> Coding | None:
    found = xmp.parse(jpeg_xmp(image)[0])
    if "hdrgm:GainMapMax" not in found:
        return None
    if xmp.first(found, "hdrgm:BaseRenditionIsHDR") == "True":
        raise ValueError

    def numbers(name: str, default: float) -> Array:
        stated = found.get(f"hdrgm:{name}")
        return np.array(stated.values if stated else [default], float)

    high = numbers("GainMapMax", 0)
    return Coding(
        numbers("GainMapMin", 0),
        high,
        numbers("Gamma", 1),
        numbers("OffsetSDR", 1 / 64),
        numbers("OffsetHDR", 1 / 64),
        np.array([numbers("HDRCapacityMin", 0)[0], numbers("HDRCapacityMax", high.max())[0]]),
    )


def _from_iso(image: bytes) -> Coding | None:
    """ISO 21496-1: two versions, flags, two headrooms, and five fractions for each channel."""
    block = b"".join(jpeg_blocks(image, APP2, ISO_PREFIX)[:1])
    if not block:
        return None
    version, flags = struct.unpack_from(">H2xB", block)
    if version or flags & BASE_IS_HDR:
        raise ValueError
    count = 2 + 5 * (3 if flags & THREE_CHANNELS else 1)
    if flags & ONE_DENOMINATOR:
        bottom, *tops = struct.unpack_from(f">I{count}i", block, 5)
        parts = np.array([(top, bottom) for top in tops])
    else:
        parts = np.reshape(struct.unpack_from(">" + "iI" * count, block, 5), (-1, 2))
    if not parts[:, 1].all():
        raise ValueError
    numbers = parts[:, 0] / parts[:, 1]
    return Coding._make([*numbers[2:].reshape(-1, 5).T, numbers[:2]])


def _on_one_scale(values: Array, coding: Coding) -> tuple[Array, HdrScale]:
    """With no gamma, and one range for all channels that includes a gain of 1."""
    is_sound = (np.abs(np.concatenate(coding)) <= MOST_EV).all() and (coding.gamma > 0).all()
    if not is_sound or values.shape[2] not in (1, 3):
        raise ValueError
    low, high = min(coding.low_ev.min(), 0), max(coding.high_ev.max(), 1e-3)
    shares = np.linspace(0, 1, 256)[:, None] ** (1 / coding.gamma)
    stops = coding.low_ev + shares * (coding.high_ev - coding.low_ev)
    table = np.rint((stops - low) / (high - low) * 255).clip(0, 255).astype(np.uint8)
    values = table[values, np.arange(table.shape[1])]
    first, full = coding.headroom_ev.tolist()
    offsets = float(coding.sdr_offset.mean()), float(coding.hdr_offset.mean())
    scale = HdrScale(float(low), float(high), (first, full), *offsets)
    return values[..., 0] if values.shape[2] == 1 else values, scale
