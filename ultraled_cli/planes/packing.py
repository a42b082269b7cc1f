"""2×2 pixels to planes and back. On a CPU, torch's pixel shuffles take several times as long."""

import torch
from torch import Tensor


def pack(image: Tensor) -> Tensor:
    """(N, C, H, W) to (N, 4C, H / 2, W / 2), as `pixel_unshuffle` orders them."""
    sites = [image[..., y::2, x::2] for y in (0, 1) for x in (0, 1)]
    return torch.stack(sites, 2).flatten(1, 2)


def as_pairs(planes: Tensor) -> Tensor:
    """Packed planes (N, 4C, H, W) as float32 (2, N, C, H, 2, W): the even columns, then the odd."""
    sites = planes.unflatten(1, (-1, 2, 2)).permute(3, 0, 1, 4, 2, 5)
    return sites.to(torch.float32, memory_format=torch.contiguous_format, copy=True)


def weave(pairs: Tensor) -> Tensor:
    """`as_pairs`' result to (N, C, 2H, 2W). A complex number is two floats side by side."""
    woven = torch.view_as_real(torch.complex(*pairs)) if pairs.is_cpu else pairs.movedim(0, -1)
    return woven.flatten(4).flatten(2, 3)
