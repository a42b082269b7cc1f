"""The stages of `rise`. Between them, tiles are sRGB display values."""

from dataclasses import dataclass

from torch import Tensor

from ultraled_cli.geometry import Window
from ultraled_cli.options import ColourSpace
from ultraled_cli.planes.grid import Grid
from ultraled_cli.planes.pointwise import channel_mean, decode_srgb
from ultraled_cli.render import photo_tone
from ultraled_cli.render.light import between, level_of
from ultraled_cli.render.stages import PixelStage


@dataclass(frozen=True)
class PlainGain(PixelStage):
    """RISE's own output: one smooth gain on display values."""

    gains: Grid

    def stops(self, rgb: Tensor, window: Window) -> Tensor:
        return self.gains.enlarged(window).log2()

    def overview(self, copy: Tensor) -> Tensor:
        return self.gains.planes.log2()

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        return rgb * self.gains.enlarged(window)


@dataclass(frozen=True)
class Relight(PixelStage):
    """`lifts` is a light map, found at `ratio`, with the lift in place of the light."""

    lifts: Grid
    ratio: float
    tone: photo_tone.Tone

    def stops(self, rgb: Tensor, window: Window) -> Tensor:
        return self._stops(self.lifts.enlarged(window), rgb)

    def overview(self, copy: Tensor) -> Tensor:
        """The lift on the copy that the map was made from."""
        return self._stops(self.lifts.planes, copy)

    def _stops(self, planes: Tensor, rgb: Tensor) -> Tensor:
        return between(planes, level_of(decode_srgb(rgb.clamp(min=0)), self.ratio))

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        return self.tone.lifted(rgb, self.stops(rgb, window))


@dataclass(frozen=True)
class LiftChart(PixelStage):
    """One plane: 0 where nothing is lifted, and 1 where the lift is greatest."""

    lift: Relight | PlainGain
    most_stops: float

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        return self.lift.stops(rgb, window) / max(self.most_stops, 1)


@dataclass(frozen=True)
class Adjust(PixelStage):
    exposure_ev: float
    contrast: float
    saturation: float

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        return photo_tone.adjusted(rgb, self.exposure_ev, self.contrast, self.saturation)


@dataclass(frozen=True)
class AsStored(PixelStage):
    """Back to the photo's own space, or to its one grey channel."""

    space: ColourSpace
    channels: int

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        return photo_tone.from_srgb(rgb, self.space) if self.channels == 3 else channel_mean(rgb)
