"""Turns a clean scene into a night scene: uneven light, and an exposure short enough for it."""

import cv2
import numpy as np

from ultraled_cli.colour import LUMA
from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size
from ultraled_cli.lab.simulate.generated import tint
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.sensor.meter import LIFTED_SHADOWS


def add_lamps(scene: Array, ratio: float, rng: np.random.Generator, span_px: float) -> Array:
    """Multiply regions by gains of up to `ratio`: soft pools, flares, discs and polygons.

    `span_px` is the size of the frame that the lamps belong to, of which `scene` may be a part.
    """
    height, width = scene.shape[:2]
    y, x = np.ogrid[:height, :width]
    light = np.ones_like(scene)
    for _ in range(rng.integers(1, 5)):
        centre = rng.uniform(-0.1, 1.1, 2) * (width, height)
        radius = span_px * np.exp(rng.uniform(np.log(0.02), np.log(0.2)))
        if rng.random() < 0.55:
            across, down = ((x - centre[0]) / radius) ** 2, ((y - centre[1]) / radius) ** 2
            distance = across.astype(np.float32) + down.astype(np.float32)
            flare = rng.random() < 0.25
            shape = 1 / (1 + 30 * distance) if flare else np.exp(-np.minimum(distance, 30))
        else:
            shape = cv2.GaussianBlur(
                outline(rng, (height, width), centre, radius), (0, 0), rng.uniform(0.5, 3)
            )
        colour = tint(rng, rng.choice([0, 0, 0.2, 0.7])) * ratio * rng.uniform(0.1, 1.1)
        light += cv2.merge([shape * np.float32(channel) for channel in colour])
    return scene * light


def add_bulbs(scene: Array, rng: np.random.Generator, largest_px: float) -> Array:
    """Put light sources themselves into an exposed scene: from points to discs, often burnt out."""
    size = scene.shape[:2]
    colour = tint(rng, rng.choice([0, 0.3, 0.3, 1]))
    light = np.zeros(size, np.float32)
    for _ in range(rng.integers(1, 7)):
        radius = np.exp(rng.uniform(np.log(0.7), np.log(largest_px)))
        light += outline(rng, size, rng.uniform(0, 1, 2) * size[::-1], radius) * np.exp(
            rng.uniform(-3.5, 3)
        )
    if rng.random() < 0.7:
        light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.3, 1.5))
    if rng.random() < 0.4:
        light += cv2.GaussianBlur(light, (0, 0), rng.uniform(2, 8)) * np.exp(rng.uniform(-7, -3))
    return scene + light[..., None] * colour


def night_light(linear_srgb: Array, rng: np.random.Generator) -> Array:
    """The colour of the light on each pixel, where the camera's white doesn't match it.

    Shadows often have another light than the rest: dusk or a screen, in a room lit by a flame.
    """
    key = _lamp_colour(rng)
    if rng.random() < 0.4:
        return key
    light = local_light(linear_srgb, rng.uniform(0.5, 4))[..., None] + 1e-9
    fill_level = np.quantile(light, rng.uniform(0, 0.4)) * rng.uniform(0.2, 1)
    return key + (_lamp_colour(rng) - key) * (fill_level / (light + fill_level)).astype(np.float32)


def haze(linear_srgb: Array, rng: np.random.Generator) -> Array:
    """The colour that mist or the lens's glare adds everywhere, up to a third of the shadows'."""
    shadows = np.quantile(local_light(linear_srgb, 1), 0.25)
    colour = _lamp_colour(rng) * tint(rng, 0.5)
    return (colour * shadows * np.exp(rng.uniform(-3.5, -1))).astype(np.float32)


def _lamp_colour(rng: np.random.Generator) -> Array:
    """From the blue hour to a candle, and now and then far off that line."""
    warmth = rng.uniform(-0.5, 1.4)
    colour = np.exp(np.array([1, 0, -1.3 - max(warmth, 0)]) * warmth)
    colour *= tint(rng, rng.choice([0.08, 0.3, 0.9], p=[0.7, 0.2, 0.1]))
    return (colour / (colour @ LUMA)).astype(np.float32)


def outline(rng: np.random.Generator, size: tuple[int, int], centre: Array, radius: float) -> Array:
    """A filled window, disc or polygon."""
    corners = (
        np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * rng.uniform(0.4, 1.2, 2),
        _on_circle(np.linspace(0, 2 * np.pi, 48)),
        _on_circle(np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 7)))) * 1.3,
    )[rng.integers(3)]
    return cv2.fillPoly(
        np.zeros(size, np.float32), [(centre + radius * corners).astype(np.int32)], 1
    )


def _on_circle(angles: Array) -> Array:
    return np.stack([np.cos(angles), np.sin(angles)], 1)


def local_light(linear_srgb: Array, sigma_px: float = 8) -> Array:
    """Blurred luminance, (H, W)."""
    return cv2.GaussianBlur(cv2.transform(linear_srgb, LUMA[None]), (0, 0), sigma_px)


def viewing_lift(linear_srgb: Array, ratio: float, sigma_px: float = 8) -> Array:
    """A smooth gain, from 1 to `ratio`, that brings each region to mid-grey."""
    return (0.2 / (local_light(linear_srgb, sigma_px) + 1e-9)).clip(1, max(ratio, 1))


def underexpose(scene: Array, ratio: float, sigma_px: float = 8) -> Array:
    """Scale a scene so that its darker quarter needs a gain of `ratio`. Not clipped."""
    light = local_light(scene, sigma_px)[::4, ::4]
    shadows = max(float(np.quantile(light, 0.25)), 0.003 * float(np.median(light)), 1e-5)
    return scene * np.float32(LIFTED_SHADOWS / shadows / ratio)


def night_scene(
    library: Library, rng: np.random.Generator, size: Size, ratio: float, generated_share: float = 0
) -> Array:
    """A clean short exposure of a scene that needs about `ratio`, clipped at white."""
    zoom = 1 if rng.random() < 0.5 else rng.uniform(0.7, 1.3)
    scene, has_lights = library.draw(rng, size, zoom, generated_share, mirror=True)
    if not has_lights and rng.random() < 0.85:
        scene = add_lamps(scene, ratio, rng, 600)
    return underexpose(scene, ratio * np.exp(rng.normal(0, 0.3))).clip(0, 1)
