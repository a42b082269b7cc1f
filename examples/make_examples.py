"""Make `night.dng` and the README's picture.

The scene is Rachel Michetti's CC0 photo of a coffee cup, from scikit-image, under a simulated lamp.
"""

from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from skimage import data

from ultraled_cli import Engine
from ultraled_cli.colour import srgb_to_linear
from ultraled_cli.lab.evaluate.cases import CaseCamera
from ultraled_cli.lab.simulate.frame_dng import write_frame

HERE = Path(__file__).parent
RATIO = 60

scene = srgb_to_linear(data.coffee() / 255)
y, x = np.ogrid[: scene.shape[0], : scene.shape[1]]
light = 1 / RATIO + 0.8 * np.exp(-((y - 20) ** 2 + (x - 520) ** 2) / 110**2)
camera = CaseCamera(gain_dn=4.0, tukey_scale_dn=1.53, tukey_shape=-0.27, row_sigma_dn=0.26)
frame = camera.shoot((0.6 * scene * light[..., None]).astype(np.float32), np.random.default_rng(0))
write_frame(HERE / "night.dng", frame, iso=1600, shutter_s=Fraction(1, 250))

engine = Engine(format="jpeg")
plain = engine.denoise(HERE / "night.dng", strength=0, look="fusion").pixels
pushed = engine.denoise(
    HERE / "night.dng", strength=0, look="fusion", exposure=np.log2(RATIO)
).pixels
lifted = engine.enhance(HERE / "night.dng", ratio=RATIO).pixels
sheet = Image.fromarray(np.hstack([plain, pushed, lifted]))
for index, label in enumerate(["as shot", f"pushed x{RATIO}", "ultraled enhance"]):
    ImageDraw.Draw(sheet).text(
        (index * plain.shape[1] + 12, 8), label, font_size=24, stroke_width=2, stroke_fill="black"
    )
sheet.save(HERE / "before_after.jpg", quality=90)
