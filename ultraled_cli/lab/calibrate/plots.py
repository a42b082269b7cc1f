"""Drawing a calibration's fits."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ultraled_cli.files.atomic import atomic_write
from ultraled_cli.lab.calibrate.fits import NOISE_FIELDS, PROBABILITIES, Evidence
from ultraled_cli.lab.tukey import tukey_quantiles
from ultraled_cli.store.profiles import Profile


def draw_fits(profile: Profile, evidence: list[Evidence], path: Path) -> None:
    figure = Figure((14, 4.5), layout="constrained")
    figure.suptitle(profile.camera.encode("ascii", "replace").decode(), parse_math=False)
    flats, darks, across = figure.subplots(1, 3)
    for item in evidence:
        fit, label = item.fit, f"ISO {item.fit.iso:g}"
        (points,) = flats.loglog(item.flat_means, item.flat_variances, ".", label=label)
        means = np.sort(item.flat_means)
        flats.plot(means, fit.noise.variance(means), color=points.get_color(), linewidth=0.8)
        model = fit.tukey_scale_dn * tukey_quantiles(fit.tukey_shape, PROBABILITIES)
        darks.plot(
            model,
            item.dark_quantiles,
            ".",
            markersize=3,
            label=f"{label}, λ = {fit.tukey_shape:.2f}",
        )
    darks.axline((0, 0), slope=1, color="grey", linewidth=0.8)
    gains = [fit.gain_dn for fit in profile.isos]
    for name, field in NOISE_FIELDS.items():
        (points,) = across.loglog(
            gains, [max(getattr(fit, field), 1e-3) for fit in profile.isos], "o", label=name
        )
        if name in profile.lines:
            across.plot(
                gains, [profile.lines[name].at(gain) for gain in gains], color=points.get_color()
            )
    flats.set(title="Flat frames", xlabel="mean, DN", ylabel="variance, DN²")
    darks.set(title="Read noise", xlabel="Tukey quantile, DN", ylabel="measured quantile, DN")
    across.set(title="Across ISOs", xlabel="gain, DN per electron", ylabel="scale, DN")
    for axes in (flats, darks, across):
        axes.legend()
    with atomic_write(path) as file:
        figure.savefig(file, format="png")
