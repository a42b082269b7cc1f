"""What became of one input."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Outcome:
    input: Path
    status: Literal["done", "skipped", "failed", "planned"]
    output: Path | None = None
    ratio: float | None = None
    noise: dict[str, Any] | None = None
    lens: dict[str, Any] | None = None
    seconds: float = 0
    error: str | None = None
    warnings: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    """What only `info` reports."""
    merged: tuple[Path, ...] = ()
    """The frames that go into `input`."""

    def as_json(self) -> dict[str, Any]:
        paths = {"input": str(self.input), "output": self.output and str(self.output)}
        record = vars(self) | paths | {"seconds": round(self.seconds, 3)} | self.details
        del record["details"], record["merged"]
        return record | ({"merged": list(map(str, self.merged))} if self.merged else {})
