"""Running a function over a frame one window at a time, on every core or on a GPU."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from copy import copy
from itertools import batched, groupby, pairwise

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.errors import UltraledError
from ultraled_cli.geometry import Window, whole

Progress = Callable[[float], None]
"""Called with the share of the work that is done, 0 to 1."""
Work = Callable[[list[Window]], None]

CPU_TILE_PX, GPU_TILE_PX, SMALLEST_TILE_PX = 800, 1536, 128
CUDA_BATCH = 3
SMALL_COPY_TILE_PX = 608
STRIP_PIXELS = 1 << 16
MAX_WORKERS = 12


class DeviceFullError(UltraledError):
    pass


def part_of(progress: Progress | None, start: float, stop: float) -> Progress | None:
    """Progress for one stage of a longer job."""
    return progress and (lambda share: progress(start + share * (stop - start)))


def split(area: Window, tile_px: int, at_least: int = 1) -> list[Window]:
    """Windows of nearly equal size that cover `area`."""
    height, width = area.size
    rows, columns = -(-height // tile_px), -(-width // tile_px)
    while rows * columns < at_least and max(height / rows, width / columns) > 2 * SMALLEST_TILE_PX:
        rows, columns = (
            (rows + 1, columns) if height / rows > width / columns else (rows, columns + 1)
        )
    down = np.linspace(area.top, area.bottom, rows + 1).astype(int).tolist()
    across = np.linspace(area.left, area.right, columns + 1).astype(int).tolist()
    return [Window(a, c, b, d) for a, b in pairwise(down) for c, d in pairwise(across)]


def strips(window: Window, device: torch.device) -> list[Window]:
    """Parts of a tile for per-pixel work. On a CPU, each is small enough to stay in a core's cache."""
    rows = max(STRIP_PIXELS // window.size[1], 1) if device.type == "cpu" else window.size[0]
    tops = range(window.top, window.bottom, rows)
    return [window._replace(top=top, bottom=min(top + rows, window.bottom)) for top in tops]


class Tiler:
    """On a CPU each core takes whole tiles, which beats sharing every convolution between them.

    On CUDA two workers with their own streams let one batch's transfers overlap another's compute.
    """

    def __init__(self, device: torch.device, tile_px: int | None, threads: int | None) -> None:
        self.device = device
        self.tile_px = tile_px or (CPU_TILE_PX if device.type == "cpu" else GPU_TILE_PX)
        self.threads = threads or torch.get_num_threads()
        self.workers = {"cuda": 2, "mps": 1}.get(device.type, min(self.threads, MAX_WORKERS))
        self.batch = CUDA_BATCH if device.type == "cuda" else 1
        self._pool = ThreadPoolExecutor(self.workers, "tile", self._start_worker)

    def halved(self) -> Tiler:
        """The same tiles and workers, for planes that are packed to half the size."""
        tiler = copy(self)
        tiler.tile_px //= 2
        return tiler

    def _start_worker(self) -> None:
        torch.get_num_threads()  # Makes torch set up this thread now, and not undo the next line.
        torch.set_num_threads(max(self.threads // self.workers, 1))
        torch.set_flush_denormal(True)
        if self.device.type == "cuda":
            torch.cuda.set_stream(torch.cuda.Stream())

    def run(self, area: Window, work: Work, progress: Progress | None = None) -> None:
        """Call `work` on batches of windows that cover `area`. A full GPU gets smaller ones."""
        tile_px = self.tile_px
        while True:
            try:
                return self._run(split(area, tile_px, self.workers), work, progress)
            except DeviceFullError:
                if tile_px <= SMALLEST_TILE_PX:
                    raise
                tile_px //= 2
            (torch.mps if self.device.type == "mps" else torch.cuda).empty_cache()

    def map(
        self, function: Callable[[Tensor], Tensor], small: Tensor, margin: int, step: int
    ) -> Tensor:
        """Apply a network to a small whole-frame copy, in parts that no setting changes."""
        area = whole(small.shape[2:])
        parts: dict[Window, Tensor] = {}

        def work(windows: list[Window]) -> None:
            for window in windows:
                outer = window.grown(margin, step, area)
                parts[window] = window.within(outer).of(function(outer.of(small)))

        self._run(split(area, SMALL_COPY_TILE_PX), work, None)
        rows = groupby(sorted(parts), key=lambda window: window.top)
        return torch.cat([torch.cat([parts[window] for window in row], 3) for _, row in rows], 2)

    def _run(self, windows: list[Window], work: Work, progress: Progress | None) -> None:
        is_cuda = self.device.type == "cuda"
        if is_cuda:
            torch.cuda.synchronize()

        def one(batch: list[Window]) -> None:
            with torch.inference_mode():
                work(batch)
            if is_cuda:
                torch.cuda.current_stream().synchronize()

        batches = batched(windows, self.batch, strict=False)
        futures = [self._pool.submit(one, list(batch)) for batch in batches]
        try:
            for done, future in enumerate(futures, 1):
                future.result()
                if progress:
                    progress(done / len(futures))
        except RuntimeError as error:
            # MPS has no class of its own for this.
            if isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error):
                raise DeviceFullError("the GPU is out of memory; use --device cpu") from None
            raise
        finally:
            wait([future for future in futures if not future.cancel()])
