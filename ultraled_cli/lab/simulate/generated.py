"""Scenes that photo collections lack: bare walls, hard shapes, text, windows and stars."""

import string

import cv2
import numpy as np

from ultraled_cli.frames import Array


def tint(rng: np.random.Generator, spread: float) -> Array:
    """A random colour whose largest channel is 1."""
    colour = np.exp(rng.normal(0, spread, 3))
    return (colour / colour.max()).astype(np.float32)


def wall(rng: np.random.Generator, height: int, width: int) -> Array:
    """One colour: even, or under a gentle gradient."""
    knots = np.exp(rng.normal(0, rng.choice([0, 0, 0.1, 0.5]), (3, 3, 1))) * tint(rng, 0.35)
    return cv2.resize(0.2 * knots.astype(np.float32), (width, height))


def patches(rng: np.random.Generator, height: int, width: int) -> Array:
    """A wall with flat rectangles, discs, lines and lettering on it."""
    scene = np.ascontiguousarray(cv2.resize(wall(rng, 8, 8), (2 * width, 2 * height)))
    for _ in range(int(np.exp(rng.uniform(0, 4.5)))):
        colour = (tint(rng, rng.choice([0.05, 0.8])) * np.exp(rng.uniform(-4.5, 0))).tolist()
        x, y, far_x, far_y = (int(v) for v in rng.uniform(0, 2, 4) * (width, height, width, height))
        shape = rng.integers(4)
        if shape == 0:
            cv2.rectangle(scene, (x, y), (far_x, far_y), colour, -1)
        elif shape == 1:
            cv2.circle(scene, (x, y), int(np.exp(rng.uniform(1, 5))), colour, -1)
        elif shape == 2:
            cv2.line(scene, (x, y), (far_x, far_y), colour, int(rng.integers(1, 8)))
        else:
            words = "".join(rng.choice(list(string.ascii_letters + string.digits + "    "), 16))
            ink = np.zeros(scene.shape[:2], np.uint8)
            cv2.putText(
                ink, words, (x // 2, y), cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.7, 3), 255, 2
            )
            scene[ink > 127] = colour
    return cv2.resize(scene, (width, height), interpolation=cv2.INTER_AREA)


def windows(rng: np.random.Generator, height: int, width: int) -> Array:
    """A wall with rows of lit windows or lamps, of which some may be out."""
    periods, shares = np.exp(rng.uniform(2.2, 4.4, 2)), rng.uniform(0.15, 0.7, 2)
    rows, columns = (
        np.arange(2 * side) / (2 * period) + rng.random()
        for side, period in zip((height, width), periods, strict=True)
    )
    down, across = (
        (np.abs(places % 1 - 0.5) * 2 / share).astype(np.float32)
        for places, share in zip((rows[:, None], columns), shares, strict=True)
    )
    inside = (np.hypot if rng.random() < 0.5 else np.maximum)(down, across) < 1
    is_lit = rng.random((int(rows[-1]) + 1, int(columns[-1]) + 1)) < rng.uniform(0.4, 1.4)
    inside &= is_lit[rows.astype(int)][:, columns.astype(int)]
    share = cv2.resize(inside.astype(np.float32), (width, height))[..., None]
    light = tint(rng, 0.9) * np.float32(np.exp(rng.uniform(-1, 3)))
    return wall(rng, height, width) * (1 - share) + light * share


def stars(rng: np.random.Generator, height: int, width: int) -> Array:
    """A sky of point sources, spread over a few pixels as a lens spreads them."""
    points = np.zeros((2 * height, 2 * width, 3), np.float32)
    for _ in range(int(height * width / np.exp(rng.uniform(6, 9))) + 1):
        flux = np.exp(2.5 + 5.5 * rng.random() ** 1.5)
        points[rng.integers(2 * height), rng.integers(2 * width)] = tint(rng, 0.2) * flux
    spread = cv2.GaussianBlur(points, (0, 0), 0.7 + 2.5 * rng.random() ** 2)
    return wall(rng, height, width) + cv2.resize(
        spread, (width, height), interpolation=cv2.INTER_AREA
    )
