"""`ultraled calibrate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ultraled_cli.cli.terminal import say, table
from ultraled_cli.errors import UltraledError, UsageError, naming


def calibrate(
    darks: Annotated[
        Path, typer.Option(exists=True, file_okay=False, help="RAWs shot with the lens cap on.")
    ],
    flats: Annotated[
        Path,
        typer.Option(
            exists=True, file_okay=False, help="RAWs of an even surface, at the same ISOs."
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the profile as JSON.")] = False,
) -> None:
    """Measure a camera's noise, and store a profile that is then used for its files."""
    from ultraled_cli.batch.inputs import find_inputs
    from ultraled_cli.lab.calibrate import fits
    from ultraled_cli.lab.calibrate.plots import draw_fits
    from ultraled_cli.store.profiles import profile_path, save_profile

    if darks.samefile(flats):
        raise UsageError("--darks and --flats must be different folders")
    found = [find_inputs([folder], photos=False, recursive=True) for folder in (darks, flats)]
    for item in (*found[0], *found[1]):
        if item.error:
            raise UltraledError(f"{item.path}: {item.error}")
    dark_paths, flat_paths = ([item.path for item in items] for items in found)
    profile, evidence = fits.calibrate(dark_paths, flat_paths)
    path = profile_path(profile.camera)
    if path.exists():
        # The old one is kept aside, since its frames may be gone.
        path.replace(path.with_suffix(".json.previous"))
    plot = path.with_suffix(".png")
    with naming(path):
        save_profile(profile, path)
        draw_fits(profile, evidence, plot)
    if as_json:
        say(json.dumps(asdict(profile) | {"profile": str(path), "plot": str(plot)}))
        return
    say(f"{profile.camera}, in DN:")
    rows = [
        [
            f"{fit.iso:g}",
            *(
                f"{value:.3f}"
                for value in (
                    fit.gain_dn,
                    fit.read_sigma_dn,
                    fit.tukey_scale_dn,
                    fit.tukey_shape,
                    fit.row_sigma_dn,
                    *fit.bias_dn,
                )
            ),
        ]
        for fit in profile.isos
    ]
    table(
        [
            [
                "ISO",
                "gain",
                "read",
                "Tukey scale",
                "Tukey shape",
                "row",
                "bias R",
                "bias G",
                "bias B",
            ],
            *rows,
        ]
    )
    for name, line in profile.lines.items():
        say(f"ln {name} = {line.slope:.3f} ln gain {line.intercept:+.3f} ± {line.spread:.3f}")
    say(f"profile: {path}")
    say(f"plot: {plot}")
