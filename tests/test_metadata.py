"""What people have said of a picture reaches every output, unless they ask to strip it."""

import io
import json
import shutil
import struct
import subprocess
from dataclasses import replace

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from shots import chart, shoot

from ultraled_cli.files import exif, icc, iptc, xmp
from ultraled_cli.files.read.metadata import with_descriptions
from ultraled_cli.files.read.photo import read_photo
from ultraled_cli.files.read.raw import read_raw
from ultraled_cli.files.write.picture import write_picture
from ultraled_cli.metadata import Metadata
from ultraled_cli.options import Options
from ultraled_cli.pictures import Picture
from ultraled_cli.pipelines.export import for_export

PIXELS = np.random.default_rng(0).integers(5, 60, (48, 64, 3), np.uint8)
OUTPUTS = {"tiff": ".tiff", "jpeg": ".jpg", "png": ".png", "webp": ".webp"}
SAID = {
    "XMP:Rating": 4,
    "XMP:Subject": "港 <&> harbour",
    "XMP:HierarchicalSubject": "Trips|Winter",
    "XMP:Description": 'The "quay" at night',
    "XMP:Rights": "© Åsa",
    "XMP:ProjectionType": "equirectangular",
    "XMP:Lens": "Zoom 18-55mm",
}
PLACES = (
    *("-XMP:City=Secretville", "-XMP:Location=Secret quay", "-XMP:LocationShownCity=Secretville"),
    *("-IPTC:Province-State=Secretshire", "-XMP:GPSLatitude=48.25", "-XMP:GPSLongitude=11.5"),
    *("-EXIF:GPSLatitude=48.25", "-EXIF:GPSLatitudeRef=N", "-EXIF:GPSAreaInformation=Secret bay"),
)


@pytest.fixture(scope="module")
def exiftool(program):
    def call(*words):
        command = [program("exiftool"), "-q", "-m", "-n", *map(str, words)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    return call


def tag(exiftool, *words):
    exiftool("-overwrite_original", *words)


def tags_of(exiftool, paths):
    return json.loads(exiftool("-json", "-G", *paths))


def photo(path, **how):
    image = Image.fromarray(PIXELS)
    (pillow_heif.from_pillow(image) if path.suffix == ".heic" else image).save(path, **how)
    return path


def exported(path, kinds=OUTPUTS, **settings):
    """The outputs of a photo that goes through everything but the brightening."""
    read = read_photo(path)
    picture = Picture(read.pixels, read.metadata, icc.profile(read.space), {"command": "test"})
    paths = [path.with_name(f"{path.name}-out{OUTPUTS[kind]}") for kind in kinds]
    for kind, output in zip(kinds, paths, strict=True):
        write_picture(output, for_export(picture, Options(**settings)), kind, 90)
    return paths


def packet(**properties):
    made = (xmp.make(name.replace("_", ":"), *np.atleast_1d(v)) for name, v in properties.items())
    return xmp.packet(xmp.descriptions(made))


def values(metadata):
    return {name: each.values for name, each in metadata.xmp.items()}


def test_descriptions_go_from_every_input_to_every_output(engine, exiftool, tmp_path):
    suffixes = (".jpg", ".png", ".tif", ".webp", ".heic", ".avif")
    photos = [photo(tmp_path / f"a{suffix}") for suffix in suffixes]
    raw = shoot(tmp_path / "a.dng", chart(48, 64) / 20)
    stale = ("-XMP-crs:Exposure2012=1.5", "-XMP-tiff:ImageWidth=9", "-XMP-exif:ExifImageWidth=9")
    camera = ("-EXIF:XResolution=300", "-EXIF:YResolution=300", "-EXIF:ResolutionUnit=2")
    said = (f"-{name}={value}" for name, value in SAID.items())
    tag(exiftool, *said, *stale, *camera, "-EXIF:UserComment=Tripod 三", *photos, raw)
    outputs = [output for path in photos for output in exported(path)]
    for name, result in (("b.dng", engine.denoise(raw)), ("b.tiff", engine.enhance(raw))):
        result.save(tmp_path / name)
        outputs.append(tmp_path / name)
    expected = SAID | {"EXIF:XResolution": 300, "EXIF:LensModel": "Zoom 18-55mm"}
    for found in tags_of(exiftool, outputs):
        assert {name: found.get(name) for name in expected} == expected, found["SourceFile"]
        assert found["EXIF:UserComment"] == "Tripod 三"
        assert not found.keys() & {"XMP:Exposure2012", "XMP:ImageWidth", "XMP:ExifImageWidth"}


def test_iptc_becomes_xmp_and_xmp_wins(exiftool, tmp_path):
    photos = [photo(tmp_path / f"a{suffix}") for suffix in (".jpg", ".png", ".tif")]
    words = ("-IPTC:Keywords=quay", "-IPTC:Keywords=Malmö", "-IPTC:CopyrightNotice=© Åsa")
    tag(exiftool, *words, "-IPTC:Caption-Abstract=Old", "-XMP:Description=New", *photos)
    for path in photos:
        assert values(read_photo(path).metadata) == {
            "dc:subject": ("quay", "Malmö"),
            "dc:rights": ("© Åsa",),
            "dc:description": ("New",),
        }


def test_every_makers_container_gives_up_its_xmp(exiftool, data, tmp_path):
    names = ("broken/canon.cr3", "metadata_only/FujiFilm.raf", "metadata_only/Panasonic.rw2")
    copies = [shutil.copyfile(data / "raw" / name, tmp_path / name.split("/")[1]) for name in names]
    tag(exiftool, "-XMP:Subject=harbour", *copies)
    for path in copies:
        with path.open("rb") as file:
            assert values(with_descriptions(Metadata(), file))["dc:subject"] == ("harbour",), path


def test_a_lens_named_only_in_xmp(data):
    with (data / "raw/nikon_d5000_dark.dng").open("rb") as file:
        metadata = with_descriptions(exif.read_raw_metadata(file), file)
    assert metadata.lens == "Nikon AF-S DX VR Zoom-Nikkor 18-55mm f/3.5-5.6G"
    assert (metadata.focal_length_mm, metadata.focus_distance_m) == (24, 3.34)


@pytest.mark.parametrize(
    "name", ["Shot.xmp", "Shot.XMP", "Shot.DNG.xmp", "Shot.dng.Xmp", "shot.xmp"]
)
def test_a_raws_sidecar_is_found_in_any_spelling(tmp_path, name):
    path = shoot(tmp_path / "Shot.DNG", chart(32, 48))
    (tmp_path / name).write_bytes(packet(xmp_Rating="5"))
    assert values(read_raw(path).metadata) == {"xmp:Rating": ("5",)}


def test_a_sidecar_overrides_the_file(tmp_path):
    tags = Image.Exif()
    tags[exif.COPYRIGHT] = "Old"
    tags.get_ifd(exif.GPS_DIRECTORY).update(
        {1: "N", 2: (1.0, 0.0, 0.0), 3: "E", 4: (2.0, 0.0, 0.0)}
    )
    path = photo(tmp_path / "a.jpg", exif=tags, xmp=packet(xmp_Rating="1", dc_title="Kept"))
    place = {"exif_GPSLatitude": "48,15.5S", "exif_GPSLongitude": "11,30,15W"}
    sidecar = packet(xmp_Rating="2", dc_rights="New", **place).decode()
    (tmp_path / "a.xmp").write_text(sidecar, "utf-16")
    (tmp_path / "a.jpg.xmp").write_bytes(b"\xef\xbb\xbf" + packet(xmp_Rating="3") + b"\r\n")
    metadata = read_photo(path).metadata
    assert values(metadata).items() >= {"xmp:Rating": ("3",), "dc:title": ("Kept",)}.items()
    with Image.open(exported(path, ["jpeg"])[0]) as image:
        assert image.getexif()[exif.COPYRIGHT] == "New"
        gps = image.getexif().get_ifd(exif.GPS_DIRECTORY)
    assert [gps[code] for code in (1, 2, 3, 4)] == ["S", (48, 15.5, 0), "W", (11, 30, 15)]


def test_an_editors_sidecar_gives_its_words_but_not_its_settings(tmp_path):
    (tmp_path / "a.jpg.xmp").write_text(
        f"""<?xml version="1.0" encoding="UTF-8"?>
        <x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="{xmp.RDF}">
         <r:Description r:about="" xmlns:xap="http://ns.adobe.com/xap/1.0/" xap:Rating="2"
           xmlns:darktable="http://darktable.sf.net/" darktable:history_end="9"
           xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"
           xmlns:u="urn:ultraled:settings:1" u:Settings="{{}}">
          <darktable:history><r:Seq><r:li darktable:operation="exposure"/></r:Seq></darktable:history>
         </r:Description></r:RDF></x:xmpmeta>"""
    )
    assert values(read_photo(photo(tmp_path / "a.jpg")).metadata) == {"xmp:Rating": ("2",)}


@pytest.mark.parametrize(
    "text", [packet(dc_title="Cut")[:-60], b'<!DOCTYPE a [<!ENTITY b "c">]>' + packet(dc_title="b")]
)
def test_an_unreadable_sidecar_is_reported_and_the_picture_is_made(engine, tmp_path, text):
    (tmp_path / "a.xmp").write_bytes(text)
    result = engine.rise(photo(tmp_path / "a.jpg", xmp=packet(xmp_Rating="1")))
    assert values(result.picture.metadata) == {"xmp:Rating": ("1",)}
    assert [warning[:19] for warning in result.warnings] == ["a.xmp can't be read"]


def test_xmp_too_large_for_a_jpeg_segment_survives(exiftool, tmp_path):
    keywords = [f"keyword é {number}" for number in range(6000)]
    (tmp_path / "a.xmp").write_bytes(packet(dc_subject=keywords, xmp_Rating="5"))
    outputs = exported(photo(tmp_path / "a.jpg"))
    for path, found in zip(outputs, tags_of(exiftool, outputs), strict=True):
        assert (found["XMP:Subject"], found["XMP:Rating"]) == (keywords, 5)
        assert values(read_photo(path).metadata)["dc:subject"] == tuple(keywords)
    with Image.open(outputs[1]) as image:
        assert b"ultraled:Settings" in image.info["xmp"]
        assert b"xmp:Rating" in image.info["xmp"]


def test_jpegs_validate(engine, program, exiftool, tmp_path):
    bare, full, grey = (photo(tmp_path / name) for name in ("bare.png", "full.jpg", "grey.png"))
    Image.fromarray(PIXELS[..., 0]).save(grey)
    tag(exiftool, *(f"-{name}={value}" for name, value in SAID.items()), *PLACES, full)
    outputs = [exported(path, ["jpeg"])[0] for path in (bare, full, grey)]
    outputs += [*exported(outputs[1], ["jpeg"], strip="all"), tmp_path / "hdr.jpg"]
    raw = shoot(tmp_path / "a.dng", chart(48, 64) / 20)
    engine.enhance(raw, format="ultrahdr", color_space="p3").save(outputs[-1])
    command = [program("exiftool"), "-q", "-validate", "-warning", "-a", "-s3", *outputs]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "OK\n" * len(outputs)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_resolution_is_kept_and_turns_with_the_picture(tmp_path, suffix):
    for output in exported(photo(tmp_path / f"a{suffix}", dpi=(300, 150)), ["jpeg", "png", "tiff"]):
        with Image.open(output) as image:
            assert tuple(map(float, image.info["dpi"])) == pytest.approx((300, 150), abs=0.02)
    turned = Picture(PIXELS, Metadata(orientation=6, dpi=(300, 150)))
    write_picture(tmp_path / "turned.jpg", turned, "jpeg", 90)
    assert read_photo(tmp_path / "turned.jpg").metadata.dpi == pytest.approx((150, 300))


@pytest.mark.parametrize("strip", ["none", "location", "all"])
def test_strip(engine, exiftool, tmp_path, strip):
    source, raw = photo(tmp_path / "a.jpg"), shoot(tmp_path / "b.dng", chart(48, 64) / 20)
    tag(exiftool, *PLACES, "-XMP:Subject=harbour", "-EXIF:SerialNumber=X123", source, raw)
    outputs = [*exported(source, strip=strip), tmp_path / "out.dng"]
    engine.denoise(raw, strip=strip).save(outputs[-1])
    for path, found in zip(outputs, tags_of(exiftool, outputs), strict=True):
        data = path.read_bytes()
        assert (b"Secret" in data) == any("GPS" in name for name in found) == (strip == "none")
        assert (b"harbour" in data) == (b"X123" in data) == (strip != "all")
        assert "XMP:Settings" in found
        assert (
            "EXIF:Model" if path.suffix == ".dng" else "ICC_Profile:ProfileDescription"
        ) in found


@pytest.mark.parametrize(
    ("settings", "pixels", "expected"),
    [
        ({}, PIXELS, (64, 48, 20, 10, 200, 100)),
        ({"size": 32}, PIXELS, (32, 24, 10, 5, 100, 50)),
        ({"crop": (4, 8, 40, 20)}, PIXELS[:20, :40], (40, 20, 24, 18, 200, 100)),
    ],
)
def test_a_panoramas_tags_follow_its_pixels(settings, pixels, expected):
    sides = ("ImageWidth", "ImageHeight", "Left", "Top")
    names = [f"GPano:CroppedArea{side}Pixels" for side in sides]
    names += ["GPano:FullPanoWidthPixels", "GPano:FullPanoHeightPixels"]
    stated = zip(names, ("64", "48", "20", "10", "200", "100"), strict=True)
    metadata = Metadata(xmp={name: xmp.make(name, value) for name, value in stated})
    found = values(for_export(Picture(pixels, metadata), Options(**settings)).metadata)
    assert tuple(int(found[name][0]) for name in names) == expected


def test_lens_corrections_already_made_are_remembered(tmp_path):
    picture = Picture(PIXELS, replace(Metadata(), lens_corrected=frozenset({"ca", "vignetting"})))
    write_picture(tmp_path / "a.png", for_export(picture, Options(strip="all")), "png", 90)
    assert read_photo(tmp_path / "a.png").metadata.lens_corrected == {"ca", "vignetting"}


def test_tags_get_the_types_that_the_standard_gives_them():
    tags = {
        exif.ISO: (exif.LONG, (800,)),
        exif.APERTURE: (exif.SHORT, (4,)),
        42036: (exif.LONG, (1,)),
    }
    block = exif.pack_exif({}, Metadata(exif_tags=tags))
    assert exif.read_metadata(io.BytesIO(block)).exif_tags == {
        exif.ISO: (exif.SHORT, (800,)),
        exif.APERTURE: (exif.RATIONAL, ((4, 1),)),
    }


@given(st.text(st.characters(exclude_categories=["Cs"]), max_size=30))
def test_any_text_stays_text_from_iptc_to_xmp(text):
    data = f"[{text}]".encode()
    found = iptc.parse(struct.pack(">BBBH", 0x1C, 2, 25, len(data)) + data)
    again = xmp.parse(xmp.packet(xmp.descriptions(found.values())))
    assert again.keys() == {"dc:subject"}
    assert "".join(filter(str.isprintable, again["dc:subject"].values[0])) == "".join(
        filter(str.isprintable, f"[{text}]")
    )


def test_damaged_xmp_gives_a_value_error_or_a_packet_that_parses():
    original, rng = (
        np.frombuffer(packet(dc_subject=["a", "b"], xmp_Rating="1"), np.uint8),
        np.random.default_rng(0),
    )
    outcomes = set()
    for _ in range(300):
        damaged = original.copy()
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        try:
            found = xmp.parse(damaged.tobytes())
        except ValueError:
            outcomes.add("refused")
        else:
            assert xmp.parse(xmp.packet(xmp.descriptions(found.values()))).keys() == found.keys()
            outcomes.add("read")
    assert outcomes == {"refused", "read"}


def test_olympus_own_tiff_header_hides_no_xmp():
    block = exif.pack_exif({exif.XMP: (exif.BYTE, packet(xmp_Rating="3"))}, Metadata())
    metadata = with_descriptions(Metadata(), io.BytesIO(b"IIRO" + block[4:]))
    assert values(metadata) == {"xmp:Rating": ("3",)}


def test_faces_are_dropped_once_they_would_point_elsewhere():
    faces = {"mwg-rs:Regions": xmp.make("mwg-rs:Regions", "faces")}
    for orientation, crop, kept in ((1, None, faces), (6, None, {}), (1, (0, 0, 64, 48), {})):
        picture = Picture(PIXELS, Metadata(orientation=orientation, xmp=faces))
        assert for_export(picture, Options(crop=crop)).metadata.xmp == kept
