"""Darkening a picture as a camera would have: tone curve, noise, 8-bit rounding and JPEG."""

import cv2
import numpy as np

from ultraled_cli.colour import linear_to_srgb
from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate.sensor import log_uniform, random_optics, random_sensor
from ultraled_cli.layouts import LAYOUTS


def camera_curve(linear: Array, toe: float) -> Array:
    """sRGB's curve, with shadows held down by `toe` as cameras' S-curves do."""
    encoded = linear_to_srgb(linear)
    return encoded * (encoded + 0.02) * (1 + toe) / (encoded + 0.02 + 1.02 * toe)


def exposed_for(scene: Array, mean: float, toe: float) -> Array:
    """The scene, scaled so that the camera's picture of it has about this mean."""
    probe, low, high = scene[::8, ::8], -16.0, 6.0
    for _ in range(9):
        stops = (low + high) / 2
        low, high = (
            (stops, high) if camera_curve(probe * 2**stops, toe).mean() < mean else (low, stops)
        )
    return scene * np.float32(2**stops)


def dark_pair(scene: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A camera's dark 8-bit picture of a linear scene, and the same in floats without noise."""
    toe = rng.choice([0, rng.uniform(0, 0.15)], p=[0.3, 0.7])
    signal = exposed_for(scene, log_uniform(rng, 0.012, 0.25), toe).clip(0, 1)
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
    pixels = np.rint(camera_curve(signal + noise, toe) * 255).astype(np.uint8)
    if rng.random() < 0.6:
        _, encoded = cv2.imencode(
            ".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(70, 101))]
        )
        pixels = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
    return pixels, camera_curve(signal, toe)
