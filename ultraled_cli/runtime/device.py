"""Where the networks run, and at what precision."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import cv2
import numpy as np
import torch
from torch import Tensor

from ultraled_cli.errors import UsageError
from ultraled_cli.frames import Array
from ultraled_cli.geometry import Window
from ultraled_cli.layouts import Layout


def _has_cuda() -> bool:
    """A card can be there, and yet be too old or too new for this build's kernels."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.cuda.is_available() and bool(torch.ones(1, device="cuda").add_(1))
    except RuntimeError:
        return False


def choose_device(name: str) -> torch.device:
    """`auto` takes CUDA, then MPS, then the CPU."""
    available: dict[str, Callable[[], bool]] = {
        "cuda": _has_cuda,
        "mps": torch.backends.mps.is_available,
        "cpu": lambda: True,
    }
    if name == "auto":
        return torch.device(next(kind for kind, found in available.items() if found()))
    if not available[name]():
        raise UsageError(
            f"this torch build finds no {name} device that it can use; use --device cpu"
        )
    return torch.device(name)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it. float16 could overflow beside a lamp."""
    if device.type == "cuda":
        has_it = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # This private call is false where oneDNN has been held to older instructions.
        is_allowed = getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: False)
        has_it = (
            device.type == "cpu"
            and torch.cpu.get_capabilities().get("avx512_bf16")
            and is_allowed()
        )
    return torch.bfloat16 if has_it else torch.float32


def mixed_precision(device: torch.device, *, enabled: bool) -> AbstractContextManager[object]:
    """Training's convolutions run narrow where the hardware can, over float32 weights."""
    if enabled and fast_dtype(device) == torch.bfloat16:
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()


def to_planes(image: Array, device: torch.device) -> Tensor:
    """An (H, W) or (H, W, C) array as (1, C, H, W) on the device. It may share the array's memory."""
    pixels = torch.from_numpy(np.atleast_3d(image))
    if device.type == "cuda":
        # `pin_memory` would keep a window's strides, and so pin all the rows around it.
        pixels = torch.empty(pixels.shape, dtype=pixels.dtype, pin_memory=True).copy_(pixels)
    return pixels.to(device, non_blocking=device.type == "cuda").permute(2, 0, 1)[None].contiguous()


def sampled_planes(layout: Layout, window: Window, device: torch.device) -> Tensor:
    """(1, 3, H, W): 1 where a photosite of the window sees a colour, else 0."""
    (height, width), period = window.size, layout.period
    rows = torch.from_numpy(layout.sampled(period, width, window.top, window.left)).to(device)
    return rows.float().repeat(1, 1, -(-height // period), 1)[:, :, :height]


def to_pixels(planes: Tensor, dtype: type) -> Array:
    """(1, C, H, W) to an (H, W, C) array of uint8 or uint16. `planes` is rounded and clipped in place."""
    # Not every device has unsigned 16-bit integers; wrapping through signed ones keeps the bits.
    whole = planes[0].clamp_(0, np.iinfo(dtype).max).add_(0.5).int()
    whole = whole.to(torch.uint8 if dtype is np.uint8 else torch.int16)
    if whole.is_cpu:
        return np.atleast_3d(cv2.merge(list(whole.numpy().view(dtype))))
    # From CUDA, this goes through pinned memory.
    pixels = whole.permute(1, 2, 0).contiguous().to("cpu", non_blocking=whole.is_cuda)
    if whole.is_cuda:
        torch.cuda.current_stream().synchronize()
    return pixels.numpy().view(dtype)
