"""A simulated camera, with the ELD noise model (Wei et al., CVPR 2020) and real sensors' faults."""

from dataclasses import dataclass, replace

import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.layouts import Layout

_QUANTILES = (np.arange(1 << 16) + 0.5) / (1 << 16)


def tukey_quantiles(shape: float, quantiles: Array = _QUANTILES) -> Array:
    """The Tukey-lambda distribution of scale 1. Its tails grow heavier as `shape` falls."""
    shape = shape or 1e-6
    return ((quantiles**shape - (1 - quantiles) ** shape) / shape).astype(np.float32)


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
    bias_e: float | Array = 0
    step_e: float = 0.25
    hot_share: float = 0
    lossy: bool = False

    @property
    def read_variance(self) -> float:
        """All the noise that a meter finds in the dark, rounding included."""
        return self.read_sigma_e**2 + self.step_e**2 / 12

    def binned(self, count: float) -> "Sensor":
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
        mean = signal.clip(0, 1.5) * np.float32(self.white_e)
        electrons = mean + np.sqrt(mean) * rng.standard_normal(mean.shape, np.float32)
        faint = mean < 20
        electrons[faint] = rng.poisson(mean[faint])
        read = tukey_quantiles(self.tukey_shape)
        read *= self.read_sigma_e / read.std()
        electrons += read[rng.integers(len(read), size=mean.shape, dtype=np.uint16)]
        rest = (1,) * (mean.ndim - 2)
        electrons += self.bias_e + rng.normal(0, self.row_sigma_e, (len(mean), 1, *rest)).astype(
            "f4"
        )
        electrons += rng.normal(0, self.column_sigma_e, (mean.shape[1], *rest)).astype("f4")
        # Brighter spikes are patched before the network sees the frame.
        hot = rng.integers(mean.size, size=rng.poisson(self.hot_share * mean.size))
        level = mean.flat[hot]
        spike = 3 * level + 25 * np.sqrt(level + self.read_variance)
        electrons.flat[hot] += spike * rng.uniform(0.15, 1, len(hot))
        electrons = np.minimum(np.rint(electrons / self.step_e) * self.step_e, self.white_e)
        return _compress(electrons, self.step_e) if self.lossy else electrons


def _compress(electrons: Array, step_e: float) -> Array:
    """Sony's lossy RAW: 16 photosites of one colour in a row share 128 levels between them."""
    width = electrons.shape[1] // 32 * 32
    runs = electrons[:, :width].reshape(len(electrons), -1, 16, 2)
    low = runs.min(2, keepdims=True)
    step = step_e * 2 ** np.ceil(np.log2((np.ptp(runs, 2, keepdims=True) / step_e / 128).clip(1)))
    rounded = low + np.rint((runs - low) / step) * step
    electrons[:, :width] = rounded.reshape(electrons[:, :width].shape)
    return electrons


def random_sensor(rng: np.random.Generator, white_e: float) -> Sensor:
    """Any camera: from a cooled astronomy sensor to an old compact."""
    read = log_uniform(rng, 0.8, 3) if rng.random() < 0.8 else log_uniform(rng, 0.5, 20)
    sensor = Sensor(
        white_e,
        read,
        tukey_shape=rng.uniform(-0.3, 0.2),
        # Most row noise is measured and removed before the network.
        row_sigma_e=read * log_uniform(rng, 0.01, 0.1),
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
