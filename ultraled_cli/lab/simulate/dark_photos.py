"""Darkening a picture as a camera would have: tone curve, noise, 8-bit rounding and JPEG."""

from dataclasses import dataclass

import cv2
import numpy as np

from ultraled_cli.colour import linear_to_srgb
from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate.lighting import add_bulbs, add_lamps
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import log_uniform, random_optics, random_sensor
from ultraled_cli.layouts import LAYOUTS
from ultraled_cli.render.photo_tone import CAST_REACH

_LINEAR = np.linspace(0, 1, 512, dtype=np.float32) ** 3


@dataclass(frozen=True)
class CameraCurve:
    """sRGB's curve, bent into an S: `toe` holds the shadows down and `shoulder` lifts the rest."""

    toe: float = 0
    shoulder: float = 0

    @classmethod
    def random(cls, rng: np.random.Generator) -> CameraCurve:
        """Mostly a camera's; sometimes none, as for a picture darkened in an editor."""
        return cls() if rng.random() < 0.15 else cls(rng.uniform(0, 0.15), rng.uniform(1, 6))

    def __call__(self, linear: Array) -> Array:
        linear = linear.clip(0, 1)
        encoded = linear_to_srgb(linear * (1 + self.shoulder) / (1 + self.shoulder * linear))
        return encoded * (encoded + 0.02) * (1 + self.toe) / (encoded + 0.02 + 1.02 * self.toe)

    def scene_of(self, photo: Array) -> Array:
        """The light that this camera would have turned into a photo, given in linear sRGB."""
        return np.interp(linear_to_srgb(photo), self(_LINEAR), _LINEAR).astype(np.float32)

    def exposed_for(self, scene: Array, mean: float) -> Array:
        """The scene, scaled so that the camera's picture of it has about this mean."""
        probe, low, high = scene[::8, ::8], -16.0, 6.0
        for _ in range(9):
            stops = (low + high) / 2
            low, high = (stops, high) if self(probe * 2**stops).mean() < mean else (low, stops)
        return scene * np.float32(2**stops)


def uneven_scene(library: Library, rng: np.random.Generator, side: int) -> Array:
    """Part of a scene that is evenly lit, lit by lamps, or in shade before a bright background."""
    scene, is_hdr = library.draw(rng, (side, side), log_uniform(rng, 0.5, 2), generated_share=0.12)
    if not is_hdr and rng.random() < 0.3:
        scene = add_lamps(scene, log_uniform(rng, 5, 200), rng, rng.choice([2.5, 6]) * side)
    if rng.random() < 0.1:
        scene = add_bulbs(scene, rng, side / 20)
    return scene


def shadow_cast(rng: np.random.Generator, sigma: float) -> Array:
    """A camera's error in black, in display values. White balance makes it green or magenta."""
    error = rng.normal(0, 1) * np.array([1, 0.2, 0.8]) + rng.normal(0, 0.4, 3)
    return (error * sigma).astype(np.float32)


def with_cast(shown: Array, cast: Array) -> Array:
    """An offset of the light, which the curve makes less of as it flattens."""
    return (shown + cast / (shown / CAST_REACH + 1)).clip(0, 1)


def dark_pair(scene: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A camera's dark 8-bit picture of a linear scene, and the same in floats without its faults."""
    curve = CameraCurve.random(rng)
    signal = curve.exposed_for(scene, log_uniform(rng, 0.01, 0.25)).clip(0, 1)
    if rng.random() < 0.2:
        # Film grain, dither and old cameras' noise are as strong at every level, and not smeared.
        grain = rng.standard_normal((*signal.shape[:2], rng.choice([1, 3, 3])), np.float32)
        shown = (curve(signal) + grain * log_uniform(rng, 0.5, 4) / 255).clip(0, 1)
    else:
        shown = curve(signal + _noise(signal, rng))
    if rng.random() < 0.3:
        shown = with_cast(shown, shadow_cast(rng, 0.5 / 255))
    pixels = np.rint(shown * 255).astype(np.uint8)
    if rng.random() < 0.6:
        _, encoded = cv2.imencode(
            ".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(70, 101))]
        )
        pixels = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
    return pixels, curve(signal)


def _noise(signal: Array, rng: np.random.Generator) -> Array:
    """A sensor's noise in linear sRGB, after a camera's own processing."""
    level = max(float(np.median(signal)), 0.3 * float(signal.mean()), 1e-5)
    sensor = random_sensor(rng, log_uniform(rng, 8, 2000) / level)
    optics, bayer = random_optics(rng, LAYOUTS["bayer"]), LAYOUTS["bayer"]
    camera = cv2.transform(signal, optics.srgb_to_camera)
    noise: Array
    if rng.random() < 0.5:
        # A picture that was shrunk afterwards has nearly independent noise in each pixel.
        noise = sensor.expose(camera, rng) / sensor.white_e - camera
        noise = cv2.GaussianBlur(noise, (3, 3), rng.uniform(0.2, 0.6))
    else:
        mosaic = bayer.sample(camera)
        grain = sensor.expose(mosaic, rng) / sensor.white_e - mosaic
        masks = bayer.sampled(*mosaic.shape).transpose(1, 2, 0) * np.array([4, 2, 4], np.float32)
        noise = cv2.GaussianBlur(grain[..., None] * masks, (3, 3), 0)
    noise = cv2.transform(noise, optics.camera_to_srgb)
    if rng.random() < 0.7:
        # Cameras smear colour noise into mottle.
        grey = noise.mean(2, keepdims=True)
        noise = grey + cv2.GaussianBlur(noise - grey, (0, 0), rng.uniform(0.5, 3))
    return noise
