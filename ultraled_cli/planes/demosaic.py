"""Plain demosaicing, for the places where no network does it."""

import torch
from torch import Tensor
from torch.nn import functional

# Malvar, He and Cutler (2004): the top left 3×3 of each symmetric 5×5 kernel, times 8.
_OWN = [[0, 0, 0], [0, 0, 0], [0, 0, 8]]
_GREEN = [[0, 0, -1], [0, 0, 2], [-1, 2, 4]]
_BESIDE = [[0, 0, 0.5], [0, -1, 0], [-1, 4, 5]]
_ABOVE = [[0, 0, -1], [0, -1, 4], [0.5, 0, 5]]
_DIAGONAL = [[0, 0, -1.5], [0, 2, 0], [-1.5, 0, 6]]
_KERNELS = (
    (_OWN, _BESIDE, _ABOVE, _DIAGONAL),
    (_GREEN, _OWN, _OWN, _GREEN),
    (_DIAGONAL, _ABOVE, _BESIDE, _OWN),
)


def demosaic_bayer(mosaic: Tensor, neutral: Tensor) -> Tensor:
    """An RGGB mosaic (N, 1, H, W) to camera RGB, interpolated where white is balanced."""
    filters = torch.zeros(3, 4, 6, 6)
    mirror = [0, 1, 2, 1, 0]
    for colour, sites in enumerate(_KERNELS):
        for site, corner in enumerate(sites):
            y, x = divmod(site, 2)
            filters[colour, site, y : y + 5, x : x + 5] = (
                torch.tensor(corner)[mirror][:, mirror] / 8
            )
    balance = neutral[[0, 1, 1, 2]].view(2, 2).repeat(3, 3)
    filters = filters.to(mosaic.device) * neutral.view(3, 1, 1, 1) / balance
    padded = functional.pad(mosaic, (2, 2, 2, 2), "reflect")
    return functional.pixel_shuffle(
        functional.conv2d(padded, filters.view(12, 1, 6, 6), stride=2), 2
    )


def spread(values: Tensor, sampled: Tensor) -> Tensor:
    """Values at each colour's own photosites, interpolated to all the others. Any layout."""
    tent = torch.tensor([1e-3, 0.5, 1, 0.5, 1e-3], device=values.device)
    kernel = torch.outer(tent, tent).expand(3, 1, 5, 5)
    known = values * sampled
    total, weight = (functional.conv2d(x, kernel, padding=2, groups=3) for x in (known, sampled))
    return torch.where(sampled > 0, known, total / weight.clamp(min=1e-9))
