"""Finding a lens in lensfun's database."""

import pytest

from ultraled_cli.lenses import Lens
from ultraled_cli.metadata import Metadata
from ultraled_cli.store.lensfun import look_up

SIZE = HEIGHT, WIDTH = 4000, 6000
CORNER = Lens().corner(SIZE)
CANON, NIKON, SONY = (
    ("Canon", "Canon EOS 7D"),
    ("NIKON CORPORATION", "NIKON D7100"),
    ("SONY", "ILCE-6000"),
)


@pytest.mark.parametrize(
    ("body", "name", "focal_mm", "profile"),
    [
        (CANON, "EF-S18-55mm f/3.5-5.6 IS II", 18, "Canon EF-S 18-55mm f/3.5-5.6 IS II"),
        (CANON, "EF-S18-55mm f/3.5-5.6 IS", 18, "Canon EF-S 18-55mm f/3.5-5.6 IS"),
        (CANON, "50mm F1.4 DG HSM | Art 014", 50, "Sigma 50mm f/1.4 DG HSM [A]"),
        (
            NIKON,
            "AF-S DX VR Zoom-Nikkor 18-55mm f/3.5-5.6G",
            24,
            "Nikon AF-S DX Zoom-Nikkor 18-55mm f/3.5-5.6G VR",
        ),
        (
            NIKON,
            "18.0-105.0 mm f/3.5-5.6",
            24,
            "Nikon AF-S DX Zoom-Nikkor 18-105mm f/3.5-5.6G ED VR",
        ),
        (SONY, "FE 24-70mm F2.8 GM II", 24, "FE 24-70mm f/2.8 GM II"),
        (
            ("OLYMPUS CORPORATION", "E-M5MarkII"),
            "OLYMPUS M.12-40mm F2.8",
            12,
            "Olympus M.Zuiko Digital ED 12-40mm f/2.8 Pro",
        ),
        (
            ("Panasonic", "DMC-GX7"),
            "LUMIX G VARIO 12-60/F3.5-5.6",
            12,
            "Lumix G Vario 12-60mm f/3.5-5.6 Asph. Power OIS",
        ),
        (("Panasonic", "DMC-LX3"), None, 6, "DMC-LX3 & compatibles (Standard)"),
        (NIKON, "18.0-55.0 mm f/3.5-5.6", 24, None),
        (NIKON, "50mm f/1.4", 50, None),
        (CANON, "24-70mm", 24, None),
        (CANON, "EF50mm f/1.4 II USM", 50, None),
        (CANON, "Tamron 50mm F1.4 DG HSM A", 50, None),
        (CANON, "EF50mm f/1.4 USM", 100, None),
        (CANON, "EF70-200mm f/2.8L IS II USM +1.4x III", 200, None),
        (("SONY", "ILCE-7RM3"), "E 55-210mm F4.5-6.3 OSS", 100, None),
        (("Acme", "Unlisted"), "EF50mm f/1.4 USM", 50, None),
    ],
)
def test_a_lens_is_matched_surely_or_not_at_all(body, name, focal_mm, profile):
    metadata = Metadata(*body, aperture=5.6, exif_tags={37386: (5, ((focal_mm, 1),))})
    assert look_up(name, metadata, SIZE, CORNER).profile == profile


def test_a_crop_mode_uses_the_middle_of_the_profile():
    def corner_gain(sensor_width_mm):
        tags, pitch = {37386: (5, ((50, 1),))}, WIDTH / sensor_width_mm
        body = Metadata("Canon", "Canon EOS R5", aperture=2, exif_tags=tags, pixels_per_mm=pitch)
        return look_up("RF50mm F1.8 STM", body, SIZE, CORNER).vignetting.gains.max()

    assert 1 < corner_gain(22.5) < 0.7 * corner_gain(36)
