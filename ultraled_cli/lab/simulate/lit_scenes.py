"""Whole night scenes whose true light is known: a well-exposed picture, times the light on it."""

import cv2
import numpy as np
import torch

from ultraled_cli.colour import LUMA
from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate import generated
from ultraled_cli.lab.simulate.lighting import add_bulbs, night_light, outline
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import log_uniform
from ultraled_cli.render.light import LEVEL_RANGE, even_light, level_of
from ultraled_cli.runtime.device import to_planes

GOOD_MEAN, WHITEST = 0.185, 1.0
"""A well-exposed picture's mean, unless that would put its highlights over white."""


def _norm(scene: Array) -> Array:
    """Mostly the largest channel: a blue stage is well exposed when its blue is."""
    peak = cv2.max(cv2.max(*cv2.split(scene)[:2]), scene[..., 2])
    return 0.8 * peak + 0.2 * cv2.transform(scene, LUMA[None])


def _well_exposed(library: Library, rng: np.random.Generator, side: int) -> Array:
    photos = Library(library.photos or library.hdr, [])
    scene, _ = photos.draw(rng, (side, side), log_uniform(rng, 0.3, 1.8), generated_share=0)
    if rng.random() < 0.18:
        scene = (generated.wall, generated.patches)[int(rng.random() < 0.3)](rng, side, side)
    norm = _norm(scene[::3, ::3]) + 1e-4
    return scene * np.float32(min(GOOD_MEAN / norm.mean(), WHITEST / np.quantile(norm, 0.98)))


def _region(picture: Array, rng: np.random.Generator) -> Array:
    """Where one lamp shines, from 0 to 1: a pool, a shape, or whatever has one colour."""
    side = len(picture)
    centre, radius = rng.uniform(-0.1, 1.1, 2) * side, side * log_uniform(rng, 0.03, 0.5)
    y, x = np.ogrid[:side, :side]
    stretch = log_uniform(rng, 0.6, 1.6)
    distance = (((x - centre[0]) * stretch / radius) ** 2).astype("f4") + (
        ((y - centre[1]) / stretch / radius) ** 2
    ).astype("f4")
    kind = rng.random()
    if kind < 0.25:
        return np.exp(-np.minimum(distance, 30))
    if kind < 0.4:
        return (1 + 8 * distance) ** np.float32(-rng.uniform(1, 2))
    if kind < 0.75:
        shape = outline(rng, (side, side), centre, radius)
    else:
        colours = cv2.GaussianBlur(np.sqrt(picture), (0, 0), rng.uniform(1, 3))
        seed = colours[tuple(centre[::-1].clip(0, side - 1).astype(int))]
        alike = cv2.transform((colours - seed) ** 2, np.ones((1, 3))) < rng.uniform(0.1, 0.3) ** 2
        shape = cv2.medianBlur(alike.view(np.uint8), 7) * np.exp(-np.minimum(distance / 9, 30))
    return cv2.GaussianBlur(shape, (0, 0), log_uniform(rng, 0.3, 2))


def _points(rng: np.random.Generator, side: int) -> Array:
    """Stars or distant lamps, which light nothing around them."""
    points, count = np.zeros((side, side, 3), np.float32), int(log_uniform(rng, 8, 400))
    y, x = rng.integers(side, size=(2, count))
    flux = log_uniform(rng, 3, 500) * np.exp(rng.normal(0, rng.uniform(0.3, 1.5), (count, 1)))
    points[y, x] = flux * generated.tint(rng, 0.2)
    return cv2.GaussianBlur(points, (0, 0), rng.uniform(0.3, 1.2))


def lit_scene(library: Library, rng: np.random.Generator, side: int) -> tuple[Array, Array]:
    """Linear sRGB at the full ratio, and the light on it in stops over a good exposure."""
    picture = _well_exposed(library, rng, side)
    ambient = rng.normal(0, 0.6) if rng.random() < 0.7 else rng.uniform(-5, 5)
    knots = rng.normal(ambient, rng.choice([0, 0.4, 1.2]), (3, 3)).astype(np.float32)
    light = np.exp2(cv2.resize(knots, (side, side), interpolation=cv2.INTER_CUBIC))
    scene = picture * light[..., None]
    for _ in range(rng.integers(7)):
        region = _region(picture, rng)
        lamp = region * np.float32(2 ** rng.uniform(1, 8))
        # Through a window, another scene shows.
        seen = _well_exposed(library, rng, side) if rng.random() < 0.2 else picture
        colour = generated.tint(rng, rng.choice([0, 0.3, 0.8]))
        scene += seen * (lamp[..., None] * (colour / _norm(colour[None, None])[0, 0]))
        light += lamp
    if rng.random() < 0.35:
        before = _norm(scene[::3, ::3]).mean()
        colour = night_light(scene, rng) if rng.random() < 0.7 else generated.tint(rng, 2)
        scene *= colour
        # Light of one colour is shown darker, or it would leave no room for highlights.
        scene *= before / _norm(scene[::3, ::3]).mean() * (0.6 + 0.4 * colour.min() / colour.max())
    if rng.random() < 0.4:
        scene = scene + add_bulbs(np.zeros_like(scene), rng, 2.5) * log_uniform(rng, 3, 100)
    if rng.random() < 0.3:
        scene = scene + _points(rng, side)
    return scene, np.log2(light)


def captured_scene(library: Library, rng: np.random.Generator, side: int) -> tuple[Array, Array]:
    """The same from an HDR image. Its light is real, and so can only be guessed."""
    scene, _ = Library([], library.hdr).draw(rng, (side, side), log_uniform(rng, 0.55, 2), 0)
    scene *= np.float32(2 ** rng.normal(-3.3, 1.5) / (np.quantile(_norm(scene), 0.3) + 1e-6))
    level = level_of(to_planes(scene, torch.device("cpu")), 1).clamp_(max=LEVEL_RANGE[1] - 1)
    return scene, even_light(level, 0.12)[0, 0].numpy() + np.float32(0.2)
