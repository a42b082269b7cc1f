"""What a model makes of a frame: clean camera RGB, at full size and as a small copy."""

from dataclasses import dataclass, replace

import torch

from ultraled_cli.geometry import Size, Window, whole
from ultraled_cli.planes.grid import Grid
from ultraled_cli.render.stages import Source, tiles_for
from ultraled_cli.runtime.tiling import Progress, Tiler

SMALL_COPY_PX = 1024


@dataclass(frozen=True)
class Scene:
    size: Size
    source: Source
    """Camera RGB: (1, 3, H, W), signed, not lifted, with the stated white at 1."""
    small: Grid
    """The same picture, at most `SMALL_COPY_PX` across."""
    is_cached: bool
    """Whether the networks have already run over the whole frame."""
    gains: Grid | None = None
    """A `FusionMap`'s planes, from a model that chooses its own lift."""

    def cached(self, tiler: Tiler, progress: Progress | None) -> Scene:
        """The same scene, computed now. Its small copy then has all the detail that fits."""
        if self.is_cached:
            return self
        full = gather(self.source, self.size, 3, tiler, progress, torch.float16)
        return replace(self, source=full.enlarged, small=full.shrunk(SMALL_COPY_PX), is_cached=True)

    def small_copy(self, longest: int) -> Scene:
        copy = Grid(self.small.shrunk(longest).planes, (1, 1))
        return replace(self, size=copy.size, source=copy.enlarged, small=copy)


def gather(
    source: Source,
    size: Size,
    channels: int,
    tiler: Tiler,
    progress: Progress | None,
    dtype: torch.dtype = torch.float32,
) -> Grid:
    """Compute every window now, and cache the result."""
    cache = torch.empty((1, channels, *size), dtype=dtype, device=tiler.device)

    def work(windows: list[Window]) -> None:
        for tile in tiles_for(source, [], windows):
            tile.window.of(cache).copy_(tile.planes)

    tiler.run(whole(size), work, progress)
    return Grid(cache, (1, 1))
