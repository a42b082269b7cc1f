"""ICC profiles: those of our output spaces, and conversion through those that photos carry."""

import struct
from functools import cache

import imagecodecs
import numpy as np

from ultraled_cli.colour import D50, SPACES, Space, srgb_to_linear
from ultraled_cli.errors import UltraledError
from ultraled_cli.frames import Array
from ultraled_cli.options import ColourSpace

PCS_WHITE = np.array([0.9642, 1.0, 0.8249])
CURVE_POINTS = 1024


def _fixed(values: Array) -> bytes:
    return np.rint(values * 65536).astype(">i4").tobytes()


@cache
def profile(name: ColourSpace) -> bytes:
    return matrix_profile(SPACES[name])


def matrix_profile(space: Space, light: Array | None = None) -> bytes:
    """A version 2 profile. Little CMS's own are all titled "RGB built-in" and dated now.

    `light` takes the place of the space's curve: linear values for evenly spaced encoded ones.
    """
    if light is None and space.gamma:
        curve = np.array([space.gamma * 256])
    else:
        curve = (
            srgb_to_linear(np.linspace(0, 1, CURVE_POINTS)) if light is None else light
        ) * 65535
    title = space.title.encode() + b"\0"
    colorants = space.to_xyz(D50)
    colorants *= (PCS_WHITE / colorants.sum(1))[:, None]
    tags = {
        b"desc": struct.pack(">4s4xI", b"desc", len(title)) + title + bytes(78),
        b"cprt": b"text\0\0\0\0No copyright\0",
        b"wtpt": b"XYZ \0\0\0\0" + _fixed(PCS_WHITE),
    }
    for letter, column in zip((b"r", b"g", b"b"), colorants.T, strict=True):
        tags[letter + b"XYZ"] = b"XYZ \0\0\0\0" + _fixed(column)
        tags[letter + b"TRC"] = (
            struct.pack(">4s4xI", b"curv", len(curve)) + curve.round().astype(">u2").tobytes()
        )
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for signature, data in tags.items():
        table += struct.pack(">4sII", signature, start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    header = struct.pack(
        ">I4xI12s6H4s28x",
        start + len(body),
        0x02400000,
        b"mntrRGB XYZ ",
        2027,
        1,
        1,
        0,
        0,
        0,
        b"acsp",
    )
    return (header + _fixed(PCS_WHITE)).ljust(128, b"\0") + table + body


def colour_model(icc: bytes) -> str:
    """`rgb`, `gray` or `cmyk`, from the profile's header."""
    return icc[16:20].decode("latin-1").strip().lower()


def to_our_space(pixels: Array, icc: bytes, *, grey: bool) -> tuple[Array, ColourSpace]:
    """(H, W, channels) pixels in the smallest of our spaces that holds their profile's colours.

    They come back untouched if that is the space they are in, and as 16-bit values otherwise.
    A `grey` picture is always in sRGB, since it is written with no profile.
    """
    model = colour_model(icc)
    if model == "cmyk":
        return _convert(pixels, icc, profile("srgb")), "srgb"
    ramp = np.array([0, 4, 12, 40, 128, 255], np.uint16) * 257
    probe = np.stack(np.meshgrid(*[ramp] * pixels.shape[2]), -1).reshape(1, -1, pixels.shape[2])
    meant = _convert(probe, icc, profile("prophoto")).astype(int)
    names: list[ColourSpace] = ["srgb"] if grey else list(SPACES)
    for name in names:
        converted = _convert(probe, icc, profile(name))
        if np.abs(_convert(converted, profile(name), profile("prophoto")) - meant).max() < 500:
            break
    same = np.abs(converted - probe.astype(int))
    if np.median(same.max(2)) < 100 and same.max() < 1500:
        return pixels, name
    return np.ascontiguousarray(_convert(pixels, icc, profile(name))[..., : pixels.shape[2]]), name


def _convert(pixels: Array, source: bytes, target: bytes) -> Array:
    try:
        return imagecodecs.cms_transform(
            np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels),
            source,
            target,
            colorspace=colour_model(source),
            outcolorspace="rgb",
            outdtype=np.uint16,
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
            # Little CMS's lookup tables are too coarse for shadows that we will then lift.
            flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE * (colour_model(source) != "cmyk")
            | imagecodecs.CMS.FLAGS.BLACKPOINTCOMPENSATION,
        )
    except imagecodecs.CmsError, ValueError:
        raise UltraledError("its colour profile is damaged; assign one in an editor") from None
