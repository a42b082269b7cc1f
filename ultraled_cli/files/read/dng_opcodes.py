"""The two DNG opcodes that change a sample's value: GainMap and MapPolynomial."""

import struct
from collections.abc import Iterator

import numpy as np

from ultraled_cli.files.read.sensor_data import Box
from ultraled_cli.frames import Array, GainMap
from ultraled_cli.layouts import Layout

MAP_POLYNOMIAL, GAIN_MAP = 8, 9
GRID = 128


def _opcodes(data: bytes, wanted: int) -> Iterator[tuple[tuple[int, ...], bytes]]:
    """Each opcode's area (top, left, bottom, right, plane, planes, row and column pitch), and the rest."""
    position = 4
    for _ in range(struct.unpack_from(">I", data)[0] if data else 0):
        code, _, _, size = struct.unpack_from(">4I", data, position)
        body = data[position + 16 : position + 16 + size]
        position += 16 + size
        if code == wanted:
            yield struct.unpack_from(">8I", body), body[32:]


def apply_polynomials(
    data: bytes, samples: Array, white_dn: float, origin: tuple[int, int]
) -> None:
    """Undo the curves of a lossy DNG, in place. `origin` is the frame's corner in the active area."""
    for (top, left, bottom, right, plane, planes, *pitch), body in _opcodes(data, MAP_POLYNOMIAL):
        rows, columns = (
            slice(max(start - shift, (start - shift) % step), max(stop - shift, 0), step)
            for start, stop, shift, step in zip(
                (top, left), (bottom, right), origin, pitch, strict=True
            )
        )
        area = np.atleast_3d(samples)[rows, columns, plane : plane + planes]
        terms = np.frombuffer(body, ">f8", struct.unpack_from(">I", body)[0] + 1, 4)
        for strip in np.array_split(area, len(area) // 128 + 1):
            strip[:] = np.polyval(terms[::-1].astype(np.float32), strip / white_dn) * white_dn


def read_gain_map(data: bytes, layout: Layout, size: tuple[int, int], crop: Box) -> GainMap | None:
    """All gain maps as one, over `crop`. `layout`, `size` and `crop` are of the active area."""
    y, x = (np.linspace(crop[axis], crop[axis + 2], GRID) for axis in (0, 1))
    period = layout.period
    # One map for each site of the pattern, or each channel; sites of one colour are averaged.
    sites = np.ones((period, period, 3, GRID, GRID))
    found = list(_opcodes(data, GAIN_MAP))
    for (top, left, bottom, right, plane, planes, row_pitch, column_pitch), body in found:
        rows, columns, step_y, step_x, first_y, first_x, depth = struct.unpack_from(">2I4dI", body)
        gains = np.frombuffer(body, ">f4", rows * columns * depth, 44).reshape(rows, columns, depth)
        down = _interpolation((y / size[0] - first_y) / (step_y or 1), rows)
        across = _interpolation((x / size[1] - first_x) / (step_x or 1), columns)
        inside = np.outer(
            (y >= top - period) & (y <= bottom + period),
            (x >= left - period) & (x <= right + period),
        )
        for channel in range(plane, min(plane + planes, 3)) if layout.pattern is None else range(3):
            own = min(channel - plane, depth - 1) if layout.pattern is None else 0
            chosen = sites[
                top % row_pitch % period :: row_pitch, left % column_pitch % period :: column_pitch
            ]
            chosen[:, :, channel] *= np.where(inside, down @ gains[..., own] @ across.T, 1)
    if not found:
        return None
    everywhere = np.ones((period, period), bool)
    masks = [
        everywhere if layout.kind in ("linear", "mono") else layout.pattern == c for c in range(3)
    ]
    return GainMap(
        np.dstack([sites[mask][:, c].mean(0) for c, mask in enumerate(masks)]).astype("f4")
    )


def _interpolation(positions: Array, count: int) -> Array:
    return (1 - np.abs(positions.clip(0, count - 1)[:, None] - np.arange(count))).clip(0)
