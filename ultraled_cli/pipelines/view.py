"""Running stages over an area of a scene, into upright pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Window
from ultraled_cli.render.stages import Source, Stage, Tile, run_in_strips, tiles_for
from ultraled_cli.runtime.canvas import Canvas
from ultraled_cli.runtime.device import to_pixels
from ultraled_cli.runtime.tiling import Progress, Tiler


@dataclass(frozen=True)
class View:
    """An area of the frame, or of a small copy of it, and the stages that it goes through."""

    source: Source
    stages: Sequence[Stage]
    area: Window
    orientation: int
    tiler: Tiler

    def then(self, *stages: Stage) -> View:
        return replace(self, stages=[*self.stages, *stages])

    def paint(
        self, dtype: type, channels: Sequence[int] = (3,), progress: Progress | None = None
    ) -> list[Array]:
        """Values from 0 to 1 as (H, W, C) pixels: the planes are shared out as `channels` says."""
        canvases = [Canvas(self.area, self.orientation, count, dtype) for count in channels]

        def store(strip: Tile) -> None:
            layers = (strip.planes * np.iinfo(dtype).max).split(list(channels), 1)
            for canvas, planes in zip(canvases, layers, strict=True):
                canvas.paint(strip.window, to_pixels(planes, dtype))

        def work(windows: list[Window]) -> None:
            tiles = tiles_for(self.source, self.stages, windows)
            for tile, window in zip(tiles, windows, strict=True):
                for strip in run_in_strips(tile.part, self.stages, window):
                    store(strip)

        self.tiler.run(self.area, work, progress)
        return [canvas.pixels for canvas in canvases]
