"""Test cases: short exposures of clean scenes, by simulated cameras, with known truth."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ultraled_cli.colour import SRGB_TO_XYZ
from ultraled_cli.frames import Array, CameraColour, RawFrame
from ultraled_cli.lab.simulate.clean import HDR_SUFFIXES, read_scene
from ultraled_cli.lab.simulate.lighting import underexpose
from ultraled_cli.lab.simulate.sensor import Sensor
from ultraled_cli.lab.tukey import tukey_quantiles
from ultraled_cli.layouts import LAYOUTS, Layout

HEIGHT, WIDTH = 512, 1024
RATIOS = (50, 100, 200)
A7M4_MATRIX = ((0.7460, -0.2365, -0.0588), (-0.5687, 1.3442, 0.2474), (-0.0624, 0.1156, 0.6584))


@dataclass(frozen=True)
class CaseCamera:
    """One camera at one ISO, in DN. `white_dn` is counted from black."""

    gain_dn: float
    tukey_scale_dn: float
    tukey_shape: float
    row_sigma_dn: float
    bias_dn: tuple[float, float, float] = (0, 0, 0)
    white_dn: float = 15871
    layout: Layout = LAYOUTS["bayer"]
    xyz_to_camera: tuple[tuple[float, float, float], ...] = A7M4_MATRIX

    @property
    def srgb_to_camera(self) -> Array:
        matrix = np.array(self.xyz_to_camera) @ SRGB_TO_XYZ
        return (matrix / matrix.sum(1).max()).astype(np.float32)

    def shoot(self, linear_srgb: Array, rng: np.random.Generator) -> RawFrame:
        gain = self.gain_dn
        read_sigma = self.tukey_scale_dn * float(tukey_quantiles(self.tukey_shape).std())
        bias = self.layout.sample(
            np.broadcast_to(np.array(self.bias_dn, np.float32), linear_srgb.shape)
        )
        sensor = Sensor(
            self.white_dn / gain,
            read_sigma / gain,
            self.tukey_shape,
            self.row_sigma_dn / gain,
            step_e=0.01 / gain,
        )
        signal = self.layout.sample(cv2.transform(linear_srgb, self.srgb_to_camera))
        samples = np.rint(sensor.expose(signal, rng) * gain + bias).clip(max=self.white_dn)
        colour = CameraColour(np.array(self.xyz_to_camera), self.srgb_to_camera.sum(1))
        return RawFrame(samples.astype(np.float32), self.layout, self.white_dn, colour)


# A Sony A7 IV at ISO 1600, an A7S II at 3200, a Nikon D850 at 800, and a 12-bit camera at 400.
CAMERAS = (
    CaseCamera(4.0, 1.53, -0.27, 0.26, (0.3, 0.3, 0.4)),
    CaseCamera(3.0, 2.93, -0.09, 0.99, (-0.5, -0.4, -0.5)),
    CaseCamera(3.3, 1.62, -0.2, 0.28, (-0.2, -0.2, -0.2), 15983),
    CaseCamera(0.45, 0.45, 0.1, 0.1, white_dn=3839, layout=LAYOUTS["bayer"].shifted(1, 0)),
)


@dataclass(frozen=True)
class Case:
    name: str
    ratio: int
    frame: RawFrame
    truth: Array
    """Linear sRGB, clipped at white."""
    camera: CaseCamera


def make_cases(
    paths: Sequence[Path], cameras: Sequence[CaseCamera] = CAMERAS, ratios: Sequence[int] = RATIOS
) -> Iterator[Case]:
    """Each scene at each ratio, with the cameras taking turns. The same names give the same cases."""
    for index, path in enumerate(paths):
        scene = _centre(read_scene(path))
        for turn, ratio in enumerate(ratios):
            rng = np.random.default_rng([zlib.crc32(bytes(Path(path.name))), ratio])
            lit = (
                scene
                if path.suffix.lower() in HDR_SUFFIXES
                else scene * _lamps(scene.shape, ratio, rng)
            )
            truth = underexpose(lit, ratio).clip(0, 1)
            camera = cameras[(index + turn) % len(cameras)]
            yield Case(path.name, ratio, camera.shoot(truth, rng), truth, camera)


def _centre(scene: Array) -> Array:
    top, left = (
        max(side - wanted, 0) // 2
        for side, wanted in zip(scene.shape, (HEIGHT, WIDTH), strict=False)
    )
    return np.ascontiguousarray(scene[top : top + HEIGHT, left : left + WIDTH])


def _lamps(shape: tuple[int, ...], ratio: int, rng: np.random.Generator) -> Array:
    """Light for an ordinary photo: two soft pools, and a window of 200×140 pixels."""
    down, across = np.arange(shape[0])[:, None], np.arange(shape[1])
    light = np.ones(shape[:2])
    for _ in range(2):
        y, x, strength, radius = rng.uniform((0, 0, 0.3, 40), (*shape[:2], 1, 90))
        light += ratio * strength * np.exp(-((down - y) ** 2 + (across - x) ** 2) / radius**2)
    y, x = rng.uniform(0, shape[:2])
    window = (np.abs(down - y) < 70) & (np.abs(across - x) < 100)
    return (light + ratio / 2 * cv2.GaussianBlur(window.astype(float), (0, 0), 1.5))[
        ..., None
    ].astype(np.float32)
