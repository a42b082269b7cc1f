"""Random short exposures with known truth: what the denoisers train on."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate.lighting import add_bulbs, add_lamps, underexpose, viewing_lift
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import (
    Optics,
    Sensor,
    log_uniform,
    random_optics,
    random_sensor,
)
from ultraled_cli.layouts import Layout

SensorSource = Callable[[np.random.Generator], Sensor]

# How a sensor sees red, green, blue and magenta LEDs, and sodium light, after white balance.
NARROW_LIGHTS = np.array(
    [(1, 0.1, 0.02), (0.15, 1, 0.25), (0.02, 0.2, 1), (0.7, 0.2, 1), (1, 0.45, 0.04)], np.float32
)
NARROW_MIX = (0.15, 0.1, 0.45, 0.15, 0.15)
NIGHT_WHITES_E = (1500, 14000)
# The ratios, and the electrons at white: night, any ordinary frame, and a long stack.
EXPOSURES = (((30, 300), NIGHT_WHITES_E), ((0.5, 30), (1000, 150000)), ((20, 200), (2e5, 6e6)))
EXPOSURE_MIX, CLEANER_MIX = (0.64, 0.12, 0.24), (0.45, 0.1, 0.45)


@dataclass(frozen=True)
class Shot:
    signal: Array
    """(H, W, 3) camera RGB at the sensor. White is 1, and it isn't clipped."""
    lift: Array
    """(H, W): the gain at which a viewer would see each region, and so its errors."""
    sensor: Sensor
    optics: Optics


def random_shot(
    library: Library,
    rng: np.random.Generator,
    layout: Layout,
    side: int,
    *,
    shrink: float = 1,
    generated_share: float = 0.24,
    camera: SensorSource | None = None,
    mix: tuple[float, float, float] = EXPOSURE_MIX,
) -> Shot:
    """A square shot. Most are deep night, and the rest anything up to free of noise."""
    ratios, whites_e = EXPOSURES[rng.choice(len(EXPOSURES), p=mix)]
    ratio, white_e = log_uniform(rng, *ratios), log_uniform(rng, *whites_e)
    zoom = rng.choice([1, log_uniform(rng, 0.55, 1), log_uniform(rng, 1, 3)], p=[0.6, 0.25, 0.15])
    scene, has_lights = library.draw(rng, (side, side), zoom / shrink, generated_share)
    if ratio > 4 and rng.random() < (0.15 if has_lights else 0.6):
        scene = add_lamps(scene, ratio, rng, 700 / shrink)
    sigma_px = max(8 / shrink, 1)
    scene = underexpose(scene, ratio, sigma_px)
    if rng.random() < 0.03:
        scene *= rng.choice([0, 0.05, 0.2])
    if rng.random() < 0.28:
        scene = add_bulbs(scene, rng, 60 / shrink)
    if rng.random() < 0.4:
        scene = np.minimum(scene, 1)
    if layout.kind == "mono":
        scene = cv2.transform(scene, np.full((3, 3), 1 / 3))
    # A ratio map follows edges, so the dark side of one is lifted right up to it.
    clipped = np.minimum(scene, 1)
    lift = np.maximum(
        viewing_lift(clipped, ratio, sigma_px),
        viewing_lift(clipped * 4, ratio, max(1.2 / shrink, 0.3)),
    )
    optics = random_optics(rng, layout)
    signal = cv2.transform(scene, optics.srgb_to_camera)
    if layout.kind != "mono" and rng.random() < 0.13:
        signal = _under_stage_light(signal, rng)
    sensor = camera(rng) if camera else random_sensor(rng, white_e)
    return Shot(signal, lift, sensor, optics)


def _under_stage_light(signal: Array, rng: np.random.Generator) -> Array:
    """Narrow light, all over the shot or in patches. Often a second one glances off the relief."""
    first, second = (
        NARROW_LIGHTS[rng.choice(len(NARROW_LIGHTS), 2, p=NARROW_MIX)]
        * np.exp(rng.normal(0.4, 0.3, (2, 3)))
    ).astype(np.float32)
    knots = rng.uniform(rng.choice([-1, 0.8]), 2, (4, 4, 1)).clip(0, 1).astype(np.float32)
    lit = signal * cv2.resize(1 + knots * (first - 1), signal.shape[:2])
    if rng.random() < 0.5:
        return lit
    light = cv2.transform(signal, np.full((1, 3), 1 / 3)).clip(1e-9)
    shift = rng.integers(-2, 3, 2).tolist()
    relief = np.roll(light / cv2.GaussianBlur(light, (0, 0), 2), shift, (0, 1))
    glints = relief.clip(0, 3) ** np.float32(rng.uniform(1, 3))
    return lit + signal * (glints[..., None] * second * np.float32(rng.uniform(0.2, 1)))
