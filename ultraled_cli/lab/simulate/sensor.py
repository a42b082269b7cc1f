"""A simulated camera, with the ELD noise model (Wei et al., CVPR 2020) and real sensors' faults."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.frames import Array
from ultraled_cli.lab import tukey
from ultraled_cli.layouts import Layout
from ultraled_cli.runtime.device import to_planes


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@dataclass(frozen=True)
class Sensor:
    """One camera at one ISO. Noise is in electrons, so that only `step_e` depends on bit depth."""

    white_e: float
    read_sigma_e: float
    tukey_shape: float = 0.14
    row_sigma_e: float = 0
    column_sigma_e: float = 0
    bias_e: float = 0
    step_e: float = 0.25
    hot_share: float = 0
    lossy: bool = False

    @property
    def read_variance(self) -> float:
        """All the noise that a meter finds in the dark, rounding included."""
        return self.read_sigma_e**2 + self.step_e**2 / 12

    def binned(self, count: float) -> Sensor:
        """The sensor whose photosites are sums of `count` of these."""
        return Sensor(
            self.white_e * count,
            float(np.sqrt(self.read_variance * count)),
            tukey_shape=0.1,
            row_sigma_e=self.row_sigma_e * count / 2,
            column_sigma_e=self.column_sigma_e * count / 2,
            bias_e=self.bias_e * count,
        )

    def expose(self, signal: Array, rng: np.random.Generator) -> Array:
        """Signed, noisy electrons for samples of (H, W) or (H, W, 3) in which 1.0 is white."""
        planes = to_planes(signal.astype(np.float32, copy=False), torch.device("cpu"))
        electrons = exposed(planes, [self], rng)[0].permute(1, 2, 0)
        return np.ascontiguousarray(electrons.numpy()).reshape(signal.shape)


def for_each(values: Iterable[float], like: Tensor) -> Tensor:
    """One value for each of a batch's images, as (N, 1, 1, 1) on their device."""
    column = torch.tensor(list(values), dtype=like.dtype).view(-1, 1, 1, 1)
    return column.to(like.device, non_blocking=like.is_cuda)


def exposing_device(device: torch.device) -> torch.device:
    """MPS can't draw Poisson noise."""
    return torch.device("cpu") if device.type == "mps" else device


def exposed(signal: Tensor, sensors: Sequence[Sensor], rng: np.random.Generator) -> Tensor:
    """`Sensor.expose` for (N, C, H, W) samples on any device, each with its own sensor."""
    generator = torch.Generator("cuda" if signal.is_cuda else "cpu")
    generator.manual_seed(int(rng.integers(2**63)))

    def each(name: str) -> Tensor:
        return for_each((getattr(sensor, name) for sensor in sensors), signal)

    def normal(like: Tensor) -> Tensor:
        return torch.empty_like(like).normal_(generator=generator)

    def uniform(edge: float = 0) -> Tensor:
        return torch.empty_like(signal).uniform_(edge, 1 - edge, generator=generator)

    mean = signal.clamp(0, 1.5) * each("white_e")
    is_faint = mean < 20
    faint = torch.poisson(mean * is_faint, generator)
    electrons = torch.where(is_faint, faint, torch.addcmul(mean, mean.sqrt(), normal(mean)))
    shape = for_each((sensor.tukey_shape or 1e-3 for sensor in sensors), signal)
    quantile = uniform(tukey.EDGE)
    read = ((quantile.log() * shape).exp_() - ((1 - quantile).log_() * shape).exp_()) / shape
    electrons += read * (each("read_sigma_e") / read.std((1, 2, 3), keepdim=True))
    electrons += normal(mean[:, :1, :, :1]) * each("row_sigma_e") + each("bias_e")
    electrons += normal(mean[:, :1, :1]) * each("column_sigma_e")
    if any(sensor.hot_share for sensor in sensors):
        # Brighter spikes are patched before the network sees the frame.
        spike = 1.5 * mean + 13 * (mean + each("read_variance")).sqrt()
        rank = uniform() / (each("hot_share") + 1e-12)
        electrons += torch.where(rank < 1, spike * (0.15 + 0.85 * rank), 0)
    step = each("step_e")
    electrons = torch.minimum((electrons / step).round_() * step, each("white_e"))
    for one, sensor in zip(electrons, sensors, strict=True):
        if sensor.lossy:
            _compress(one, sensor.step_e)
    return electrons


def _compress(electrons: Tensor, step_e: float) -> None:
    """Sony's lossy RAW: 16 photosites of one colour in a row share 128 levels between them."""
    runs = electrons[..., : electrons.shape[-1] // 32 * 32].unflatten(-1, (-1, 16, 2))
    low, high = runs.aminmax(dim=-2, keepdim=True)
    step = ((high - low) / (128 * step_e)).clamp_(min=1).log2_().ceil_().exp2_() * step_e
    runs.sub_(low).div_(step).round_().mul_(step).add_(low)


def random_sensor(rng: np.random.Generator, white_e: float) -> Sensor:
    """Any camera: from a cooled astronomy sensor to an old compact."""
    read = log_uniform(rng, 0.8, 3) if rng.random() < 0.8 else log_uniform(rng, 0.5, 20)
    sensor = Sensor(
        white_e,
        read,
        tukey_shape=rng.uniform(-0.3, 0.2),
        # Most row noise is measured and removed before the network.
        row_sigma_e=read * log_uniform(rng, 0.015, 0.2),
        column_sigma_e=read * log_uniform(rng, 0.02, 0.15) * (rng.random() < 0.2),
        bias_e=read * rng.normal(0, 0.02),
        step_e=read * (log_uniform(rng, 0.1, 0.7) if rng.random() < 0.7 else rng.uniform(0.7, 2.2)),
        hot_share=log_uniform(rng, 2e-5, 1e-3) * (rng.random() < 0.35),
    )
    return (
        replace(sensor, lossy=True, step_e=max(sensor.step_e, white_e / 16000))
        if rng.random() < 0.06
        else sensor
    )


@dataclass(frozen=True)
class Optics:
    """A camera's colour: its response to white, and the matrix that follows white balance."""

    neutral: Array
    balanced_to_srgb: Array

    @property
    def camera_to_srgb(self) -> Array:
        return (self.balanced_to_srgb / self.neutral).astype(np.float32)

    @property
    def srgb_to_camera(self) -> Array:
        return np.linalg.inv(self.camera_to_srgb)


def random_optics(rng: np.random.Generator, layout: Layout) -> Optics:
    """Colour over the range that cameras span, under light from tungsten to shade."""
    if layout.kind == "mono":
        return Optics(np.ones(3, np.float32), np.eye(3, dtype=np.float32))
    low = [[0, 0.3, -0.2], [0.05, 0, 0.25], [-0.1, 0.3, 0]]
    high = [[0, 1.0, 0.3], [0.35, 0, 0.7], [0.1, 0.75, 0]]
    crosstalk = rng.uniform(low, high)
    warmth = rng.normal(0, 0.22)
    neutral = np.array([0.46, 1, 0.6]) * np.exp(
        rng.normal(0, 0.1, 3) + np.array([warmth, 0, -warmth])
    )
    if layout.kind == "linear" and rng.random() < 0.4:
        neutral = np.ones(3)
    matrix = np.diag(1 + crosstalk.sum(1)) - crosstalk
    return Optics((neutral / neutral.max()).astype(np.float32), matrix.astype(np.float32))
