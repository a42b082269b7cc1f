"""Small whole-frame maps, enlarged one window at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.geometry import Size, Window, whole


def fold_nearby(planes: Tensor, radius: int, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Combine the values in a square around each one. Edges repeat."""
    folded = functional.pad(planes, (radius,) * 4, "replicate")
    for axis in (2, 3):
        folded = reduce(
            combine, (folded.narrow(axis, at, planes.shape[axis]) for at in range(2 * radius + 1))
        )
    return folded


@dataclass(frozen=True)
class Grid:
    """(N, C, rows, columns) values. Each covers `cell_px` (height, width) of the frame."""

    planes: Tensor
    cell_px: tuple[float, float]

    @classmethod
    def covering(cls, planes: Tensor, size: Size) -> Grid:
        return cls(planes, (size[0] / planes.shape[2], size[1] / planes.shape[3]))

    def shrunk(self, longest: int) -> Grid:
        """Averaged down until no side has more than `longest` values."""
        rows, columns = self.planes.shape[2:]
        if max(rows, columns) <= longest:
            return Grid(self.planes.float(), self.cell_px)
        size = [max(round(side * longest / max(rows, columns)), 1) for side in (columns, rows)]
        planes = [
            cv2.resize(plane.float().cpu().numpy(), size, interpolation=cv2.INTER_AREA)
            for plane in self.planes[0]
        ]
        cell_px = self.cell_px[0] * rows / size[1], self.cell_px[1] * columns / size[0]
        return Grid(torch.from_numpy(np.stack(planes))[None].to(self.planes.device), cell_px)

    def stretched(self, size: Size) -> Grid:
        """As many values, moved so that they cover a frame of `size` from edge to edge."""
        fitted = Grid.covering(self.planes, size)
        cell = self.cell_px[0] / fitted.cell_px[0], self.cell_px[1] / fitted.cell_px[1]
        return Grid.covering(Grid(self.planes, cell).enlarged(whole(self.size)), size)

    @property
    def size(self) -> Size:
        return self.planes.shape[2], self.planes.shape[3]

    def enlarged(self, window: Window, step: int = 1) -> Tensor:
        """Bilinear values at the centre of every `step` × `step` pixels of `window`."""
        if self.cell_px == (1, 1) and step == 1:
            return window.of(self.planes).float()
        (height, width), device = self.size, self.planes.device
        rows, down = _weights(window.top, window.bottom, step, self.cell_px[0], height)
        columns, across = _weights(window.left, window.right, step, self.cell_px[1], width)
        # A window spans few cells, so two matrix products are quicker than picking neighbours.
        return down.to(device) @ (self.planes[..., rows, columns] @ across.to(device).T)


@lru_cache(128)
def _weights(start: int, stop: int, step: int, cell_px: float, count: int) -> tuple[slice, Tensor]:
    """The cells that a run of pixels spans, and (pixels, cells) weights that interpolate them."""
    positions = ((np.arange(start, stop, step) + step / 2) / cell_px - 0.5).clip(0, count - 1)
    cells = slice(int(positions[0]), min(int(positions[-1]) + 2, count))
    weights = 1 - np.abs(positions[:, None] - np.arange(cells.start, cells.stop))
    return cells, torch.from_numpy(weights.clip(0).astype(np.float32))
