"""The DNG opcodes that change samples' values. Those that describe the lens are read elsewhere."""

import struct
from collections.abc import Sequence

import numpy as np

from ultraled_cli.files.opcodes import SHADINGS, WARPS, Code, Opcode, unsupported
from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size
from ultraled_cli.layouts import Layout
from ultraled_cli.sensor.dead_pixels import patch_dead

BAD_PIXELS = (Code.FixBadPixelsConstant, Code.FixBadPixelsList)
PER_ROW, PER_COLUMN = (
    (Code.DeltaPerRow, Code.ScalePerRow),
    (Code.DeltaPerColumn, Code.ScalePerColumn),
)
ARITHMETIC = (Code.MapTable, Code.MapPolynomial, *PER_ROW, *PER_COLUMN)
LARGEST = 65535
STRIP_ROWS = 128


def edited_values(opcodes: Sequence[Opcode], values: Array, layout: Layout) -> Array:
    """OpcodeList1, on the whole sensor's values as they are stored."""
    is_mosaic = layout.pattern is not None
    edits = _chosen(opcodes, ARITHMETIC + BAD_PIXELS * is_mosaic, values.shape[:2])
    if not edits:
        return values
    is_float, edited = values.dtype.kind == "f", values.astype(np.float32)
    for opcode in edits:
        if opcode.code in BAD_PIXELS:
            patch_dead(edited, layout, _bad_pixels(opcode, edited))
        else:
            _apply(opcode, edited, (0, 0), 1, 1 if is_float else LARGEST)
    return edited if is_float else edited.clip(0, LARGEST).round().astype(np.uint16)


def edit_samples(
    opcodes: Sequence[Opcode],
    samples: Array,
    white_dn: float,
    size: Size,
    origin: tuple[int, int],
    *,
    can_apply: bool = True,
) -> None:
    """A later list, in place. The samples start at `origin` in an active area of `size`."""
    for opcode in _chosen(opcodes, ARITHMETIC * can_apply, size):
        _apply(opcode, samples, origin, white_dn, white_dn)


def _chosen(opcodes: Sequence[Opcode], codes: Sequence[int], size: Sequence[int]) -> list[Opcode]:
    """Those to apply here. One that the file demands, and that nothing applies, is an error."""
    no_trim = Code.TrimBounds, struct.pack(">4I", 0, 0, *size)
    for opcode in opcodes:
        is_handled = opcode.code in (*codes, *WARPS, *SHADINGS)
        if not (is_handled or opcode.is_optional or (opcode.code, opcode.body) == no_trim):
            raise unsupported(opcode)
    return [opcode for opcode in opcodes if opcode.code in codes]


def _bad_pixels(opcode: Opcode, values: Array) -> Array:
    if opcode.code == Code.FixBadPixelsConstant:
        return values == struct.unpack_from(">I", opcode.body)[0]
    _, points, boxes = struct.unpack_from(">3I", opcode.body)
    listed = np.frombuffer(opcode.body, ">u4", 2 * points + 4 * boxes, 12)
    sites = listed[: 2 * points].reshape(-1, 2)
    is_bad = np.zeros(values.shape, bool)
    is_bad[tuple(sites[(sites < values.shape).all(1)].T)] = True
    for top, left, bottom, right in listed[2 * points :].reshape(-1, 4):
        is_bad[top:bottom, left:right] = True
    return is_bad


def _apply(
    opcode: Opcode, samples: Array, origin: tuple[int, int], unit: float, top: float
) -> None:
    """In `samples`, the opcode's 1 is `unit`, and the last entry of a full table is at `top`."""
    *edges, plane, planes, row_pitch, column_pitch, count = struct.unpack_from(">9I", opcode.body)
    pitch = row_pitch, column_pitch
    # How many of the opcode's rows and columns lie before the samples.
    skipped = [max(-((edges[axis] - origin[axis]) // pitch[axis]), 0) for axis in (0, 1)]
    rows, columns = (
        slice(edges[axis] + skipped[axis] * step - start, max(edges[axis + 2] - start, 0), step)
        for axis, (start, step) in enumerate(zip(origin, pitch, strict=True))
    )
    area = np.atleast_3d(samples)[rows, columns, plane : plane + planes]
    if opcode.code in (*PER_ROW, *PER_COLUMN):
        axis = opcode.code in PER_COLUMN
        lines = np.moveaxis(area, int(axis), -1)
        terms = np.frombuffer(opcode.body, ">f4", count, 36)[skipped[axis] :][: lines.shape[-1]]
        if opcode.code in (Code.DeltaPerRow, Code.DeltaPerColumn):
            lines += terms * unit
        else:
            lines *= terms
        return
    for strip in np.array_split(area, len(area) // STRIP_ROWS + 1):
        if opcode.code == Code.MapPolynomial:
            terms = np.frombuffer(opcode.body, ">f8", count + 1, 36)
            strip[:] = np.polyval(terms[::-1].astype(np.float32), strip / unit) * unit
        else:
            table = np.frombuffer(opcode.body, ">u2", count, 36)
            mapped = table.take(np.rint(strip * (LARGEST / top)).astype(int), mode="clip")
            # The table starts at black, and the noise below that has to stay.
            strip[:] = mapped * (top / LARGEST) + np.minimum(strip, 0)
