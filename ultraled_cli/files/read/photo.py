"""Reading finished pictures, as phones and editors save them."""

import io
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image, UnidentifiedImageError

from ultraled_cli.errors import UltraledError, UsageError
from ultraled_cli.files import icc
from ultraled_cli.files.exif import read_metadata
from ultraled_cli.files.kinds import DAMAGED, RAW_SUFFIXES, TIFF_MAGIC, check_size
from ultraled_cli.files.read.tiff_checks import check_tiff
from ultraled_cli.frames import Array
from ultraled_cli.geometry import upright_view
from ultraled_cli.metadata import Metadata
from ultraled_cli.pictures import Photo

IS_RAW = "a RAW file; `ultraled enhance` gets far more out of it"
NOT_A_PHOTO = "not a JPEG, PNG, TIFF, WebP or HEIC picture; save it as one of those"
HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
HEIF_P3, HEIF_PQ, HEIF_HLG = 12, 16, 18
DNG_VERSION = 50706


@dataclass(frozen=True)
class _Decoded:
    """(H, W, channels) as stored. The first `colours` channels are grey, RGB or CMYK; then alpha."""

    pixels: Array
    colours: int
    icc: bytes | None
    metadata: Metadata


def as_photo(pixels: Array) -> Photo:
    pixels = np.atleast_3d(pixels)
    if (
        pixels.dtype not in (np.uint8, np.uint16)
        or pixels.ndim != 3
        or pixels.shape[2] > 4
        or not pixels.size
    ):
        raise UsageError("a photo is a uint8 or uint16 array of (H, W) or (H, W, 1 to 4)")
    return _photo(_Decoded(pixels, 3 if pixels.shape[2] > 2 else 1, None, Metadata()))


def read_photo(path: Path) -> Photo:
    with path.open("rb") as file:
        head = file.read(12)
    is_tiff = head[:4] in TIFF_MAGIC
    if path.suffix.lower() in RAW_SUFFIXES and not head.startswith((b"\xff\xd8\xff", b"\x89PNG")):
        raise UltraledError(IS_RAW)
    try:
        return _photo(
            _tiff(path) if is_tiff else _heif(path) if head[8:] in HEIF_BRANDS else _common(path)
        )
    except UnidentifiedImageError:
        raise UltraledError(NOT_A_PHOTO) from None
    except (UltraledError, MemoryError):
        raise
    except Exception as error:  # Each codec has its own errors.
        raise UltraledError(DAMAGED) from error


def _photo(decoded: _Decoded) -> Photo:
    pixels = upright_view(decoded.pixels, decoded.metadata.orientation)
    bits, count = 8 * pixels.itemsize, decoded.colours
    colours, alpha = (
        pixels[..., :count],
        pixels[..., count].copy() if pixels.shape[2] > count else None,
    )
    model = icc.colour_model(decoded.icc) if decoded.icc else None
    if model == "rgb" and count == 1:
        colours = np.repeat(colours, 3, 2)
    photo = Photo(colours, bits, "srgb", alpha, decoded.metadata)
    if decoded.icc and model == {1: "gray", 3: "rgb", 4: "cmyk"}[colours.shape[2]]:
        colours, space = icc.to_our_space(colours, decoded.icc)
        photo = replace(photo, space=space)
    elif count == 4:
        white = np.iinfo(colours.dtype).max
        colours = cv2.multiply(
            ~colours[..., :3], np.repeat(~colours[..., 3:], 3, 2), scale=1 / white
        )
    return replace(photo, pixels=np.ascontiguousarray(colours[..., :1] if count == 1 else colours))


def _exif(block: bytes | None) -> Metadata:
    return read_metadata(io.BytesIO((block or b"").removeprefix(b"Exif\0\0")))


def _common(path: Path) -> _Decoded:
    Image.MAX_IMAGE_PIXELS = None  # Our own limit follows.
    with (
        warnings.catch_warnings(action="ignore"),
        Image.open(path, formats=("JPEG", "PNG", "WEBP", "AVIF")) as image,
    ):
        check_size(image.height, image.width)
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise UltraledError("an animation; export the frame that you want")
        image.load()
        profile = image.info.get("icc_profile")
        tags = image.getexif()
        # Cameras set to Adobe RGB say so in EXIF instead of embedding a profile.
        if (
            not profile
            and ExifTags.IFD.Interop in tags.get_ifd(ExifTags.IFD.Exif)
            and tags.get_ifd(ExifTags.IFD.Interop).get(1) == "R03"
        ):
            profile = icc.profile("adobe")
        orientation = tags.get(ExifTags.Base.Orientation, 1)
        metadata = replace(
            _exif(image.info.get("exif")),
            orientation=orientation if orientation in range(1, 9) else 1,
        )
        if image.format == "PNG":
            # Pillow would cut 16-bit colour to 8 bits.
            pixels = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            return _Decoded(pixels, 3 if pixels.shape[2] > 2 else 1, profile, metadata)
        colours = {"L": 1, "LA": 1, "CMYK": 4}.get(image.mode, 3)
        return _Decoded(np.atleast_3d(np.array(image)), colours, profile, metadata)


def _heif(path: Path) -> _Decoded:
    import pi_heif

    image = pi_heif.open_heif(path, convert_hdr_to_8bit=False)
    check_size(*image.size)
    described = image.info.get("nclx_profile", {})
    if described.get("transfer_characteristics") in (HEIF_PQ, HEIF_HLG):
        raise UltraledError("an HDR (PQ or HLG) HEIF; export it as an ordinary JPEG or TIFF first")
    named = icc.profile("p3") if described.get("color_primaries") == HEIF_P3 else None
    pixels = np.atleast_3d(np.array(image))[:, : image.size[0]]
    # libheif has already turned the pixels.
    metadata = replace(_exif(image.info.get("exif")), orientation=1)
    return _Decoded(
        pixels, 3 if pixels.shape[2] > 2 else 1, image.info.get("icc_profile") or named, metadata
    )


def _tiff(path: Path) -> _Decoded:
    kinds = tifffile.PHOTOMETRIC
    with path.open("rb") as file:
        metadata = read_metadata(file)
        file.seek(0)
        page = tifffile.TiffFile(file, name="photo").pages.first
        if DNG_VERSION in page.tags:
            raise UltraledError(IS_RAW)
        check_tiff(page)
        colours = {
            kinds.MINISBLACK: 1,
            kinds.MINISWHITE: 1,
            kinds.SEPARATED: 4,
            kinds.RGB: 3,
            kinds.PALETTE: 3,
        }
        if page.compression == tifffile.COMPRESSION.JPEG:
            colours[kinds.YCBCR] = 3
        if page.photometric not in colours or page.sampleformat != 1 or page.bitspersample > 16:
            raise UltraledError("not an 8 or 16-bit RGB, grey or CMYK TIFF; save it as one")
        pixels = np.atleast_3d(
            np.moveaxis(page.asarray(), 0, 2) if page.axes == "SYX" else page.asarray()
        )
        if page.photometric == kinds.PALETTE and page.colormap is not None:
            pixels = (page.colormap.T >> 8).astype(np.uint8)[pixels[..., 0].astype(np.uint16)]
        elif page.bitspersample not in (8, 16):
            deep = np.uint8 if page.bitspersample < 8 else np.uint16
            pixels = np.rint(
                pixels * np.float32(np.iinfo(deep).max / (2**page.bitspersample - 1))
            ).astype(deep)
        count, extra = colours[kinds(page.photometric)], (*page.extrasamples, 0)[0]
        if page.photometric == kinds.MINISWHITE:
            pixels[..., 0] = ~pixels[..., 0]
        if extra == tifffile.EXTRASAMPLE.ASSOCALPHA:
            white = np.iinfo(pixels.dtype).max
            for channel in range(count):
                pixels[..., channel] = cv2.divide(
                    pixels[..., channel], pixels[..., count], scale=white
                )
        has_alpha = extra != 0 or (not page.extrasamples and pixels.shape[2] > count)
        return _Decoded(pixels[..., : count + has_alpha], count, page.iccprofile, metadata)
