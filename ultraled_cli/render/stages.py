"""Rendering is a list of stages. Each turns a tile into a window, and says what tile it needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from ultraled_cli.geometry import Window, whole
from ultraled_cli.runtime.tiling import strips

Source = Callable[[Window], Tensor]
"""A window's (1, C, H, W) values. Stages may read them, but not write to them."""


class BatchSource(ABC):
    """A source that a GPU runs faster on several windows at once."""

    @abstractmethod
    def batch(self, windows: Sequence[Window]) -> list[Tensor]: ...

    def __call__(self, window: Window) -> Tensor:
        return self.batch([window])[0]


@dataclass(frozen=True)
class Tile:
    """(1, C, H, W) values, and where they lie."""

    planes: Tensor
    window: Window

    def part(self, window: Window) -> Tensor:
        return window.within(self.window).of(self.planes)


class Stage(ABC):
    @abstractmethod
    def needs(self, window: Window) -> Window:
        """The input that `window` depends on: itself and a margin, inside the picture."""

    @abstractmethod
    def __call__(self, tile: Tile, window: Window) -> Tensor:
        """The values of `window`, from a tile of `needs(window)`."""


class PixelStage(Stage):
    """A stage with no margin."""

    def needs(self, window: Window) -> Window:
        return window

    def __call__(self, tile: Tile, window: Window) -> Tensor:
        return self.apply(tile.planes, window)

    @abstractmethod
    def apply(self, rgb: Tensor, window: Window) -> Tensor: ...


def tiles_for(source: Source, stages: Sequence[Stage], windows: Sequence[Window]) -> list[Tile]:
    """What the stages need of a source for each window."""
    for stage in reversed(stages):
        windows = [stage.needs(window) for window in windows]
    planes = source.batch(windows) if isinstance(source, BatchSource) else map(source, windows)
    return list(map(Tile, planes, windows, strict=True))


def run(source: Source, stages: Sequence[Stage], window: Window) -> Tensor:
    if not stages:
        return source(window)
    needed = stages[-1].needs(window)
    return stages[-1](Tile(run(source, stages[:-1], needed), needed), window)


def run_whole(planes: Tensor, stages: Sequence[Stage]) -> Tensor:
    """For a small copy, and stages that keep its size."""
    area = whole(planes.shape[2:])
    return run(Tile(planes, area).part, stages, area)


def run_in_strips(source: Source, stages: Sequence[Stage], window: Window) -> Iterator[Tile]:
    """As `run`, but the last stages with no margin take strips that stay in a core's cache."""
    count = len(stages)
    while count and isinstance(stages[count - 1], PixelStage):
        count -= 1
    tile = Tile(run(source, stages[:count], window), window)
    for strip in strips(window, tile.planes.device):
        yield Tile(run(tile.part, stages[count:], strip), strip)
