"""`ultraled evaluate`."""

import json
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ultraled_cli.cli.terminal import progress_bar, say, table
from ultraled_cli.errors import UsageError
from ultraled_cli.options import Device

if TYPE_CHECKING:
    from ultraled_cli.lab.evaluate.tracks import Track


def evaluate(
    pictures: Annotated[
        Path,
        typer.Argument(
            exists=True, help="Results to score; or, alone, clean scenes to make cases from."
        ),
    ],
    references: Annotated[
        Path | None, typer.Argument(exists=True, help="References, matched to results by name.")
    ] = None,
    affine: Annotated[
        bool | None,
        typer.Option(
            help="Fit each channel's gain and offset first, as the paper does. Default: only for cases."
        ),
    ] = None,
    border: Annotated[
        int, typer.Option(min=0, help="With references: pixels to leave out at each edge.")
    ] = 0,
    track: Annotated[
        Literal["enhance", "denoise"], typer.Option(help="For cases: the command to score.")
    ] = "enhance",
    model: Annotated[str | None, typer.Option(help="For cases: the model to score.")] = None,
    device: Annotated[Device, typer.Option()] = "auto",
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one line of JSON for each row.")
    ] = False,
) -> None:
    """PSNR and SSIM: of results against references, or of a model on cases made from clean scenes."""
    if references is None:
        rows = _case_rows(pictures, track, model, device, affine=affine is not False)
    elif model is not None:
        raise UsageError("--model is scored on clean scenes; leave out the references")
    else:
        from ultraled_cli.lab.evaluate.tracks import pair_up, score_pair

        rows = [
            vars(score_pair(*pair, affine=bool(affine), border_px=border))
            for pair in pair_up(pictures, references)
        ]
    ratios = sorted({row["ratio"] for row in rows if "ratio" in row})
    rows += [
        _mean([row for row in rows if row["ratio"] == ratio]) | {"ratio": ratio} for ratio in ratios
    ] + [_mean(rows)]
    if as_json:
        for row in rows:
            say(json.dumps(row))
        return
    cells = [
        [
            row["name"] + (f" ×{row['ratio']}" if "ratio" in row else ""),
            f"{row['psnr']:.2f}",
            f"{row['ssim']:.3f}",
        ]
        for row in rows
    ]
    table([["", "PSNR", "SSIM"], *cells])


def _mean(rows: list[dict[str, Any]]) -> dict[str, Any]:
    return {"name": "mean"} | {key: fmean(row[key] for row in rows) for key in ("psnr", "ssim")}


def _case_rows(
    folder: Path, track: Track, model: str | None, device: Device, *, affine: bool
) -> list[dict[str, Any]]:
    from ultraled_cli.api import Engine
    from ultraled_cli.lab.evaluate.cases import RATIOS, make_cases
    from ultraled_cli.lab.evaluate.tracks import score_case
    from ultraled_cli.lab.simulate.scenes import scene_paths

    paths, engine = scene_paths(folder), Engine(model=model, device=device)
    rows: list[dict[str, Any]] = []
    with progress_bar("scoring", len(paths) * len(RATIOS)) as show:
        for case in make_cases(paths):
            rows.append(
                vars(score_case(engine, case, track, affine=affine)) | {"ratio": case.ratio}
            )
            show(len(rows))
    return rows
