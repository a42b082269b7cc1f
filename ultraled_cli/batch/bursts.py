"""Grouping the inputs into the bursts that `--merge` makes one picture of."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from ultraled_cli.batch.inputs import Found
from ultraled_cli.errors import describe
from ultraled_cli.files.exif import read_raw_metadata
from ultraled_cli.sensor.exposure import body_of

Timed = tuple[datetime, float, Found]
"""When an exposure began, and how many seconds it took."""


def as_one(inputs: Sequence[Found]) -> Found:
    """The first input, with the others to merge into it. A folder that can't be read fails it."""
    failed = [item for item in inputs if item.error]
    return failed[0] if failed else replace(inputs[0], others=tuple(i.path for i in inputs[1:]))


def by_time(inputs: Sequence[Found], gap_s: float) -> list[Found]:
    """The bursts of each camera in each folder. Inputs that can't be placed fail by themselves."""
    series: dict[object, list[Timed]] = defaultdict(list)
    bursts = [item for item in inputs if item.error]
    for item in inputs:
        if item.error:
            continue
        try:
            with item.path.open("rb") as file:
                shot = read_raw_metadata(file)
        except OSError as error:
            bursts.append(replace(item, error=describe(error)))
            continue
        if (taken := shot.taken) is None:
            error_text = "doesn't state when it was taken; name its burst's frames after --merge"
            bursts.append(replace(item, error=error_text))
        else:
            camera = item.path.parent.resolve(), shot.camera, repr(body_of(shot))
            series[camera].append((taken, shot.shutter_s or 0, item))
    for frames in series.values():
        bursts += map(as_one, _split(frames, gap_s))
    return sorted(bursts, key=lambda item: item.path)


def _split(frames: list[Timed], gap_s: float) -> Iterator[list[Found]]:
    """A gap is counted from the end of one exposure to the start of the next."""
    burst: list[Found] = []
    ended = datetime.min
    for taken, shutter_s, item in sorted(frames, key=lambda frame: (frame[0], frame[2].path)):
        if burst and (taken - ended).total_seconds() > gap_s:
            yield burst
            burst = []
        burst.append(item)
        ended = taken + timedelta(seconds=shutter_s)
    yield burst
