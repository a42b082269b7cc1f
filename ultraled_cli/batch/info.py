"""What `ultraled info` finds out about a file. None of it imports torch."""

import ctypes
import importlib.util
import platform
import runpy
import sys
import time
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ultraled_cli.batch.decoder import Decoder
from ultraled_cli.batch.outcome import Outcome
from ultraled_cli.errors import UltraledError
from ultraled_cli.options import Options

if TYPE_CHECKING:
    from ultraled_cli.metadata import Metadata


def inspect(decoder: Decoder, path: Path, options: Options) -> Outcome:
    """If the pixels can't be read, the outcome is a failure that still has the file's tags."""
    started = time.perf_counter()
    try:
        outcome: Outcome = decoder.call(f"{__name__}:describe_frame", path, options)
    except UltraledError as error:
        outcome = Outcome(path, "failed", error=str(error))
        with suppress(UltraledError):
            outcome = replace(outcome, details=decoder.call(f"{__name__}:describe_tags", path))
    details = outcome.details | {
        "device": expected_device() if options.device == "auto" else options.device
    }
    return replace(outcome, seconds=time.perf_counter() - started, details=details)


def describe_frame(path: Path, options: Options) -> Outcome:
    from ultraled_cli.geometry import turned_size
    from ultraled_cli.pipelines.find_lens import lens_report
    from ultraled_cli.pipelines.prepare import prepare_file

    prepared = prepare_file(path, replace(options, strength=0))
    frame = prepared.frame
    height, width = turned_size(prepared.lens.stretched(frame.size), frame.metadata.orientation)
    details = _tags(frame.metadata) | {
        "width": width,
        "height": height,
        "layout": frame.layout.kind,
        "black_dn": round(frame.black_dn, 3),
        "white_dn": round(frame.black_dn + frame.white_dn, 3),
    }
    return Outcome(
        path,
        "done",
        None,
        prepared.ratio,
        asdict(prepared.noise),
        lens_report(frame, prepared.lens, options, lift=True),
        warnings=prepared.warnings,
        details=details,
    )


def describe_tags(path: Path) -> dict[str, Any]:
    from ultraled_cli.files.exif import read_raw_metadata

    with path.open("rb") as file:
        return _tags(read_raw_metadata(file))


def _tags(metadata: Metadata) -> dict[str, Any]:
    return {name: getattr(metadata, name) for name in ("camera", "iso", "shutter_s", "aperture")}


@cache
def expected_device() -> str:
    """What `--device auto` will pick, judged from torch's build and the driver."""
    if sys.platform == "darwin":
        return "mps" if platform.machine() == "arm64" else "cpu"
    torch = importlib.util.find_spec("torch")
    assert torch is not None and torch.origin is not None
    build = runpy.run_path(str(Path(torch.origin).with_name("version.py")))
    if build.get("hip") and Path("/dev/kfd").exists():
        return "cuda"
    with suppress(OSError):
        driver = build["cuda"] and ctypes.CDLL(
            "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
        )
        if driver and driver.cuInit(0) == 0:
            return "cuda"
    return "cpu"
