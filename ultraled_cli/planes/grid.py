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
    def covering(cls, planes: Tensor, size: Size) -> "Grid":
        return cls(planes, (size[0] / planes.shape[2], size[1] / planes.shape[3]))

    def shrunk(self, longest: int) -> "Grid":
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

    def stretched(self, size: Size) -> "Grid":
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
            return self.planes[(..., *window.slices)].float()
        (height, width), device = self.size, self.planes.device
        rows, above, down = _places(window.top, window.bottom, step, self.cell_px[0], height)
        columns, left, across = _places(window.left, window.right, step, self.cell_px[1], width)
        # Whole rows are quick to pick, so the columns are picked as rows too.
        wide = _between(self.planes[..., rows, columns].mT, left.to(device), across.to(device))
        return _between(wide.mT, above.to(device), down.to(device))


def _between(planes: Tensor, first: Tensor, share: Tensor) -> Tensor:
    """Rows that each lie a `share` of the way from row `first` to the next."""
    planes = planes.contiguous()
    steps = planes.diff(dim=2, append=planes[:, :, -1:])
    return planes.index_select(2, first).addcmul_(steps.index_select(2, first), share)


@lru_cache(256)
def _places(
    start: int, stop: int, step: int, cell_px: float, count: int
) -> tuple[slice, Tensor, Tensor]:
    """The cells that a run of pixels spans; then each pixel's cell, and how far it is to the next."""
    positions = ((np.arange(start, stop, step) + step / 2) / cell_px - 0.5).clip(0, count - 1)
    first = int(positions[0])
    share, cell = np.modf(positions - first)
    return (
        slice(first, int(positions[-1]) + 2),
        torch.from_numpy(cell.astype(np.int64)),
        torch.from_numpy(share.astype(np.float32)[:, None]),
    )
