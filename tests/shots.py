"""Scenes, a simulated camera and a DNG writer, independent of the code under test."""

import struct

import cv2
import numpy as np
import tifffile

SRGB_TO_XYZ = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
)
XYZ_TO_CAMERA = np.array(
    [[0.746, -0.2365, -0.0588], [-0.5687, 1.3442, 0.2474], [-0.0624, 0.1156, 0.6584]]
)
TO_CAMERA = XYZ_TO_CAMERA @ SRGB_TO_XYZ / (XYZ_TO_CAMERA @ SRGB_TO_XYZ).sum(1).max()
NEUTRAL = TO_CAMERA.sum(1)
XTRANS = "GGRGGBGGBGGRBRGRBGGGBGGRGGRGGBRBGBRG"
COLOURS = np.array(
    [
        (0.4, 0.08, 0.05),
        (0.1, 0.35, 0.08),
        (0.06, 0.1, 0.4),
        (0.3, 0.3, 0.3),
        (0.45, 0.35, 0.06),
        (0.05, 0.05, 0.05),
    ]
)


def encode(linear):
    x = np.clip(linear, 0, 1)
    return np.where(x <= 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)


def decode(encoded):
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def psnr(a, b):
    return -10 * np.log10(np.mean((np.asarray(a, float) - b) ** 2) + 1e-12)


def wall(level, height=256, width=256):
    return np.full((height, width, 3), level, float)


def with_lamp(scene, y, x, radius, level=20):
    down, across = np.ogrid[: len(scene), : scene.shape[1]]
    return np.where((np.hypot(down - y, across - x) < radius)[..., None], level, scene)


def chart(height=96, width=144):
    """Six patches, two rows of three."""
    return COLOURS.reshape(2, 3, 3)[np.arange(height) * 2 // height][
        :, np.arange(width) * 3 // width
    ]


def patch_colours(picture):
    height, width = picture.shape[:2]
    centres = [((2 * y + 1) * height // 4, (2 * x + 1) * width // 6) for y, x in np.ndindex(2, 3)]
    return np.array([picture[y - 8 : y + 8, x - 8 : x + 8, :3].mean((0, 1)) for y, x in centres])


def leaves(height=256, width=384, seed=0):
    """Overlapping discs of every size: a scene with edges like a photo's."""
    rng = np.random.default_rng(seed)
    scene = np.full((2 * height, 2 * width, 3), 0.2, np.float32)
    for radius in np.sort(rng.pareto(1.3, height * width // 150) * 9 + 5)[::-1]:
        colour = rng.uniform(0.25, 0.85) ** 2.2 * np.exp(rng.normal(0, 0.2, 3))
        centre = int(rng.integers(2 * width)), int(rng.integers(2 * height))
        cv2.circle(scene, centre, int(min(radius, 150)), colour.clip(0, 0.8).tolist(), -1)
    return cv2.resize(scene, (width, height), interpolation=cv2.INTER_AREA).astype(float)


def colour_indices(pattern, height, width):
    side = int(len(pattern) ** 0.5)
    cell = np.array(["RGB".index(letter) for letter in pattern]).reshape(side, side)
    return cell[np.arange(height) % side][:, np.arange(width) % side]


def expose(
    scene,
    pattern="RGGB",
    *,
    gain=4.0,
    read=1.53,
    shape=-0.27,
    row=0.0,
    black=512,
    white=16383,
    offset=0,
    camera_rgb=False,
    seed=0,
):
    """Sensor values for linear sRGB. The defaults are a Sony A7 IV at ISO 1600; gain 0 is noise-free."""
    rng = np.random.default_rng(seed)
    signal = scene if camera_rgb else scene @ TO_CAMERA.T
    if pattern == "mono":
        signal = signal[..., 1]
    elif pattern != "linear":
        signal = np.take_along_axis(
            signal, colour_indices(pattern, *signal.shape[:2])[..., None], 2
        )[..., 0]
    dn = signal.clip(0, 2) * (white - black)
    if gain:
        u = rng.uniform(1e-6, 1 - 1e-6, dn.shape)
        dn = rng.poisson(dn / gain) * gain + read * (u**shape - (1 - u) ** shape) / shape
        dn = (dn.T + rng.normal(0, row, len(dn))).T
    return (dn + black + offset).round().clip(0, white).astype(np.uint16)


def rationals(values):
    return [n for value in np.ravel(values) for n in (round(value * 10000), 10000)]


def write_dng(
    path,
    values,
    pattern="RGGB",
    *,
    black=512,
    white=16383,
    iso=1600,
    orientation=1,
    neutral=NEUTRAL,
    matrix=XYZ_TO_CAMERA,
    model="Model 1",
    tags=(),
    **tiff,
):
    blacks = np.atleast_1d(black) if pattern != "linear" else np.full(3, black)
    entries = {
        271: ("s", 0, "Testcam"),
        272: ("s", 0, model),
        274: ("H", 1, orientation),
        33434: ("2I", 1, (1, 100)),
        50706: ("B", 4, bytes((1, 4, 0, 0))),
        50708: ("s", 0, "Testcam Model 1"),
        50714: ("2I", len(blacks), rationals(blacks)),
        50717: ("I", 3, (white,) * 3) if pattern == "linear" else ("I", 1, white),
    }
    if len(blacks) == 4:
        entries[50713] = "H", 2, (2, 2)
    if iso is not None:
        entries[34855] = "H", 1, iso
    if matrix is not None and pattern != "mono":
        entries |= {50721: ("2i", 9, rationals(matrix)), 50778: ("H", 1, 21)}
    if neutral is not None and pattern != "mono":
        entries[50728] = "2I", len(neutral), rationals(neutral)
    is_mosaic = pattern not in ("linear", "mono")
    if is_mosaic:
        side = int(len(pattern) ** 0.5)
        entries |= {
            33421: ("H", 2, (side, side)),
            33422: ("B", len(pattern), bytes(map("RGB".index, pattern))),
        }
    entries |= {code: rest for code, *rest in tags}
    if pattern == "linear":
        tiff["planarconfig"] = "contig"
    extra = [(code, *rest, True) for code, rest in entries.items()]
    tifffile.imwrite(
        path,
        values,
        photometric="rgb" if pattern == "linear" else "minisblack",
        metadata=None,
        extratags=extra,
        **tiff,
    )
    with tifffile.TiffFile(path, mode="r+") as written:
        written.pages[0].tags["PhotometricInterpretation"].overwrite(32803 if is_mosaic else 34892)
    return path


def opcode_tag(tag, *opcodes):
    """An opcode list, from (code, flags, body)."""
    data = struct.pack(">I", len(opcodes)) + b"".join(
        struct.pack(">4I", code, 0x01030000, flags, len(body)) + body
        for code, flags, body in opcodes
    )
    return tag, 7, len(data), data


def shoot(path, scene, pattern="RGGB", *, dng=None, **sensor):
    levels = {key: sensor[key] for key in ("black", "white") if key in sensor}
    return write_dng(path, expose(scene, pattern, **sensor), pattern, **levels | (dng or {}))


def shown(result):
    return result.pixels / np.iinfo(result.pixels.dtype).max


def camera_values(result):
    black, white = result.picture.levels
    return (result.pixels.astype(float) - black) / (white - black)


def linear_srgb(result):
    return camera_values(result) @ np.linalg.inv(TO_CAMERA).T
