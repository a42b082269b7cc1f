"""Windows on a frame, and the eight EXIF orientations."""

from typing import NamedTuple

from ultraled_cli.errors import UltraledError
from ultraled_cli.frames import Array

Size = tuple[int, int]
"""Height, width."""

# How to get the stored picture from the upright one: swap the axes, then flip rows and columns.
_TO_STORED = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Window(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, windows: list[Window]) -> Window:
        tops, lefts, bottoms, rights = zip(*windows, strict=True)
        return cls(min(tops), min(lefts), max(bottoms), max(rights))

    @property
    def size(self) -> Size:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def of[Planes](self, planes: Planes) -> Planes:
        """This part of an array or tensor whose last two axes are rows and columns."""
        return planes[(..., *self.slices)]  # type: ignore[index]

    def halved(self) -> Window:
        """The 2×2 squares that this window touches."""
        return Window(self.top // 2, self.left // 2, -(-self.bottom // 2), -(-self.right // 2))

    def within(self, outer: Window) -> Window:
        """This window, counted from the corner of `outer`."""
        top, left = self.top - outer.top, self.left - outer.left
        return Window(top, left, top + self.size[0], left + self.size[1])

    def grown(self, margin: int, step: int, bounds: Window) -> Window:
        """With a margin, on a grid of `step` that starts at the corner of `bounds`.

        It stays inside `bounds`, except to reach the grid at the bottom and right.
        """
        top, left, bottom, right = self.within(bounds)
        height, width = bounds.size
        return Window(
            bounds.top + max(top - margin, 0) // step * step,
            bounds.left + max(left - margin, 0) // step * step,
            bounds.top - (-min(bottom + margin, height) // step) * step,
            bounds.left - (-min(right + margin, width) // step) * step,
        )

    def grown_evenly(self, margin: int, step: int, bounds: Window) -> Window:
        """As `grown`, but as large at a border as inside.

        torch builds and keeps kernels for each size that it meets, at tens of megabytes a size.
        """
        outer, limit = self.grown(margin, step, bounds), bounds.grown(0, step, bounds)
        height, width = (
            min(-(-(side + 2 * margin) // step) * step + step, most)
            for side, most in zip(self.size, limit.size, strict=True)
        )
        top, left = min(outer.top, limit.bottom - height), min(outer.left, limit.right - width)
        return Window(top, left, top + height, left + width)


def whole(size: tuple[int, ...]) -> Window:
    return Window(0, 0, size[0], size[1])


def turned_size(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if _TO_STORED[orientation][0] else size


def stored_view(image: Array, orientation: int) -> Array:
    """A view of an upright image in the sensor's own orientation, to write tiles through."""
    swap, flip_rows, flip_columns = _TO_STORED[orientation]
    view = image.swapaxes(0, 1) if swap else image
    return view[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]


def upright_view(image: Array, orientation: int) -> Array:
    return stored_view(image, {6: 8, 8: 6}.get(orientation, orientation))


def crop_window(crop: tuple[int, int, int, int] | None, size: Size, orientation: int) -> Window:
    """Where (x, y, width, height) of the upright picture lies on a sensor of `size`."""
    if crop is None:
        return whole(size)
    x, y, width, height = crop
    rows, columns = turned_size(size, orientation)
    if x + width > columns or y + height > rows:
        raise UltraledError(f"--crop reaches outside this {columns}×{rows} picture")
    swap, flip_rows, flip_columns = _TO_STORED[orientation]
    if swap:
        x, y, width, height = y, x, height, width
    top, left = size[0] - y - height if flip_rows else y, size[1] - x - width if flip_columns else x
    return Window(top, left, top + height, left + width)
