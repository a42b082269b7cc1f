"""Capture sharpening: steeper edges, with no halos, rings or grit."""

import numpy as np
import pytest
import torch
from optics import warp
from scipy.special import ndtr, ndtri
from shots import decode, leaves, opcode_tag, shoot, shown, wall, with_lamp

from ultraled_cli import Options
from ultraled_cli.pipelines.prepare import prepare_file
from ultraled_cli.planes import filters

ISO_100 = {"gain": 0.25, "read": 0.6}
Y, X = np.mgrid[:256, :192] - np.array([127.5, 95.5])[:, None, None]
ACROSS = (X - 40) * np.cos(0.09) + Y * np.sin(0.09)


def edge(path, blur_px):
    scene = (0.05 + 0.15 * ndtr(ACROSS / blur_px))[..., None] * np.ones(3)
    return shoot(path / "edge.dng", scene, **ISO_100)


def blur_and_halo(result):
    """The σ of a Gaussian that is as steep in the middle, and the overshoot."""
    near = abs(ACROSS) < 10
    bins = ((ACROSS[near] + 10) * 4).astype(int)
    profile = np.bincount(bins, decode(shown(result))[..., 1][near]) / np.bincount(bins)
    profile = (profile - profile[:16].mean()) / (profile[-16:].mean() - profile[:16].mean())
    rise_px = np.ptp(np.interp([0.2, 0.8], np.maximum.accumulate(profile), np.arange(80) / 4))
    return rise_px / (2 * ndtri(0.8)), max(profile.max() - 1, -profile.min())


@pytest.mark.parametrize("blur_px", [0.5, 0.8, 1.1])
def test_an_edge_gets_steeper_without_a_halo(engine, tmp_path, blur_px):
    path = edge(tmp_path, blur_px)
    assert prepare_file(path, Options()).lens.blur_px == pytest.approx(blur_px, rel=0.15)
    (off, _), (mild, _), (usual, halo) = (
        blur_and_halo(engine.enhance(path, ratio=1, sharpen=amount)) for amount in (0, 0.3, 1)
    )
    assert usual < mild < off
    assert usual < 0.75 * off
    assert halo < 0.08


@pytest.mark.parametrize(("ratio", "strength"), [(200, 1), (5, 1), (20, 0.5)])
def test_a_bare_wall_gains_no_grit(engine, tmp_path, ratio, strength):
    path = shoot(tmp_path / "wall.dng", wall(0.18 / ratio, 384, 384))
    plain, sharp = (
        shown(engine.enhance(path, ratio=ratio, strength=strength, sharpen=amount))[..., 1].std()
        for amount in (0, 2)
    )
    assert sharp < 1.1 * plain


@pytest.mark.parametrize("is_warped", [False, True])
def test_stars_and_lamps_get_no_dark_ring(engine, tmp_path, is_warped):
    star = 0.5 * np.exp(-((Y + 60) ** 2 + (X - 30) ** 2) / 1.5)[..., None]
    tags = [opcode_tag(51022, (1, 1, warp([1, -0.1, 0, 0, 0, 0])))] * is_warped
    scene = with_lamp(wall(0.01, 256, 192), 190, 60, 9) + star
    path = shoot(tmp_path / "sky.dng", scene, dng={"tags": tags}, **ISO_100)
    plain = decode(shown(engine.enhance(path, ratio=1, sharpen=0, lens="off"))).mean(2)
    sharp = decode(shown(engine.enhance(path, ratio=1))).mean(2)
    for part in (np.s_[:128], np.s_[128:]):
        assert (
            np.sort(sharp[part], None)[:30].mean() > 0.85 * np.sort(plain[part], None)[:30].mean()
        )
    assert sharp[:128].max() > plain[:128].max()


def test_only_the_natural_look_is_sharpened(engine, tmp_path):
    path = shoot(tmp_path / "leaves.dng", leaves(64, 96))
    for develop, settings in ((engine.enhance, {"look": "fusion"}), (engine.denoise, {})):
        off, on = (develop(path, sharpen=amount, **settings).pixels for amount in (0, 2))
        assert np.array_equal(off, on)


def test_a_gpu_would_filter_as_the_cpu_does():
    class Elsewhere(torch.Tensor):
        is_cpu = False

    plane, taps = (
        torch.from_numpy(leaves(20, 30)[None, None, ..., 0]).float(),
        np.float32([1, 3, 1]) / 5,
    )
    for function in (
        filters.lowest_nearby,
        filters.highest_nearby,
        lambda x: filters.filtered(x, taps),
    ):
        assert torch.allclose(function(plane.as_subclass(Elsewhere)), function(plane))
