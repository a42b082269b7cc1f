"""Saving a result with the record of its job."""

from dataclasses import replace
from pathlib import Path

from ultraled_cli.files.atomic import atomic_write
from ultraled_cli.files.record import Record, seal
from ultraled_cli.files.write.picture import encode_picture
from ultraled_cli.options import Format
from ultraled_cli.pictures import Picture


def write_output(
    path: Path, picture: Picture, kind: Format, quality: int, record: Record, *, overwrite: bool
) -> None:
    """Without `overwrite`, a file of that name raises `NameTakenError`, however late it came."""
    picture = replace(picture, settings=picture.settings | {"record": str(record)})
    with atomic_write(path, overwrite=overwrite) as file:
        encode_picture(file, picture, kind, quality)
        seal(file)
