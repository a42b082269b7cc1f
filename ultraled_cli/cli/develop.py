"""The signatures of the commands that take photos. Each hands its parameters on by name."""

import typer

from ultraled_cli.cli import parameters as p
from ultraled_cli.cli.batches import run_batch, run_info


def enhance(
    context: typer.Context,
    inputs: p.Inputs,
    output: p.Output = None,
    ratio: p.Ratio = None,
    target_exposure: p.TargetExposure = None,
    reference: p.Reference = None,
    strength: p.Strength = None,
    wb: p.WhiteBalance = None,
    tint: p.Tint = None,
    exposure: p.Exposure = None,
    look: p.Look = None,
    contrast: p.Contrast = None,
    saturation: p.Saturation = None,
    sharpen: p.Sharpen = None,
    lens: p.Lens = None,
    black_level: p.BlackLevel = None,
    dark_frame: p.DarkFrame = None,
    lock: p.Lock = None,
    format: p.Format = None,
    quality: p.Quality = None,
    size: p.Size = None,
    strip: p.Strip = None,
    color_space: p.ColourSpace = None,
    compression: p.Compression = None,
    preview: p.Preview = None,
    crop: p.Crop = None,
    compare: p.Compare = None,
    merge: p.Merge = None,
    merge_gap: p.MergeGap = None,
    recursive: p.Recursive = None,
    overwrite: p.Overwrite = None,
    shard: p.Shard = None,
    json: p.Json = None,
    quiet: p.Quiet = None,
    dry_run: p.DryRun = None,
    model: p.Model = None,
    device: p.Device = None,
    tile: p.Tile = None,
    threads: p.Threads = None,
) -> None:
    """RAW to a lifted, denoised picture: a 16-bit TIFF by default."""
    raise typer.Exit(run_batch("enhance", context.params))


def denoise(
    context: typer.Context,
    inputs: p.Inputs,
    output: p.Output = None,
    strength: p.Strength = None,
    wb: p.WhiteBalance = None,
    tint: p.Tint = None,
    exposure: p.Exposure = None,
    look: p.Look = None,
    contrast: p.Contrast = None,
    saturation: p.Saturation = None,
    sharpen: p.Sharpen = None,
    lens: p.Lens = None,
    black_level: p.BlackLevel = None,
    dark_frame: p.DarkFrame = None,
    lock: p.DenoiseLock = None,
    format: p.DenoiseFormat = None,
    quality: p.Quality = None,
    size: p.Size = None,
    strip: p.Strip = None,
    color_space: p.ColourSpace = None,
    compression: p.Compression = None,
    preview: p.Preview = None,
    crop: p.Crop = None,
    compare: p.Compare = None,
    merge: p.Merge = None,
    merge_gap: p.MergeGap = None,
    recursive: p.Recursive = None,
    overwrite: p.Overwrite = None,
    shard: p.Shard = None,
    json: p.Json = None,
    quiet: p.Quiet = None,
    dry_run: p.DryRun = None,
    model: p.DenoiseModel = None,
    device: p.Device = None,
    tile: p.Tile = None,
    threads: p.Threads = None,
) -> None:
    """RAW to a denoised, demosaiced linear DNG for an editor. Nothing is lifted."""
    raise typer.Exit(run_batch("denoise", context.params))


def rise(
    context: typer.Context,
    inputs: p.Inputs,
    output: p.Output = None,
    strength: p.Strength = None,
    exposure: p.Exposure = None,
    contrast: p.Contrast = None,
    saturation: p.Saturation = None,
    finish: p.Finish = None,
    format: p.RiseFormat = None,
    quality: p.RiseQuality = None,
    size: p.Size = None,
    strip: p.Strip = None,
    compare: p.Compare = None,
    recursive: p.Recursive = None,
    overwrite: p.Overwrite = None,
    shard: p.Shard = None,
    json: p.Json = None,
    quiet: p.Quiet = None,
    dry_run: p.DryRun = None,
    model: p.RiseModel = None,
    device: p.Device = None,
    tile: p.RiseTile = None,
    threads: p.Threads = None,
) -> None:
    """Brighten a dark JPEG, PNG, TIFF, WebP, HEIC or AVIF."""
    raise typer.Exit(run_batch("rise", context.params))


def info(
    context: typer.Context,
    inputs: p.Inputs,
    target_exposure: p.TargetExposure = None,
    reference: p.Reference = None,
    black_level: p.BlackLevel = None,
    dark_frame: p.DarkFrame = None,
    recursive: p.Recursive = None,
    json: p.Json = None,
    device: p.Device = None,
) -> None:
    """Show a RAW file's camera, exposure, levels and noise, and the ratio it needs."""
    raise typer.Exit(run_info(context.params))
