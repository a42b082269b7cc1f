"""RISE (arXiv 2608.08153): a gain field from the picture's relative illumination.

The paper's displayed equations were not available. Lines marked ◇ are reconstructions.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

LUMINANCE_PX, PATCHES = 64, 8
"""◇ Every picture is averaged down to one size, so a photo and its thumbnail agree."""
CUES, CUE_SPACING = 3, 2.5
EPSILON = 0.002
QUANTILES = torch.tensor([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
CONTEXT = len(QUANTILES) + 2

_POSITIONS = torch.cartesian_prod(torch.arange(PATCHES), torch.arange(PATCHES)).float()
_DISTANCES = torch.cdist(_POSITIONS, _POSITIONS)


@dataclass(frozen=True)
class Prediction:
    log_gain: Tensor
    """G, (N, 1, 8, 8)."""
    structure: Tensor
    """Θ = (b, β, w, u, v)."""
    exposure: Tensor
    """η, (N, 1)."""
    cues: Tensor
    """The patch index of each key illumination cue (KIC), (N, 3)."""
    cue_targets: Tensor
    """ℓ, (N, 3)."""


def _mlp(inputs: int, outputs: int, width: int) -> nn.Sequential:
    last = nn.Linear(width, outputs)
    for parameter in last.parameters():
        nn.init.zeros_(parameter)
    hidden = [
        layer for size in (inputs, width, width) for layer in (nn.Linear(size, width), nn.SiLU())
    ]
    return nn.Sequential(*hidden, last)


def select_cues(patches: Tensor) -> Tensor:
    """The brightest patches that lie apart from each other."""
    scores, chosen = patches.detach(), []
    for _ in range(CUES):
        chosen.append(scores.argmax(1))
        scores = scores.masked_fill(_DISTANCES.to(patches.device)[chosen[-1]] < CUE_SPACING, -1)
    return torch.stack(chosen, 1)


class Rise(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        relative, absolute = CONTEXT + 3 * CUES, len(QUANTILES) + 3
        self.cue_targets = _mlp(relative + absolute + CUES, CUES, width)
        self.structure = _mlp(relative, 1 + CONTEXT + 3 * CUES, width)
        self.exposure = _mlp(relative + absolute + CUES, 1, width)

    def forward(self, luminance: Tensor) -> Prediction:
        """From Y, (N, 1, 64, 64), display-encoded."""
        device = luminance.device
        quantiles = QUANTILES.to(device)
        patches = functional.adaptive_avg_pool2d(luminance, PATCHES).flatten(1)
        mean = patches.mean(1, keepdim=True)
        z = torch.log((patches + EPSILON) / (mean + EPSILON))  # ◇
        cues = select_cues(patches)
        z_cues, cue_light = z.gather(1, cues), patches.gather(1, cues)
        context = torch.cat(
            [z.mean(1, keepdim=True), z.std(1, keepdim=True), z.quantile(quantiles, 1).T], 1
        )
        places = _POSITIONS.to(device)[cues].flatten(1) / (PATCHES - 1) - 0.5
        relative = torch.cat([context, z_cues, places / 4], 1)
        pixels = luminance[:, :, ::2, ::2].flatten(1)
        levels = [
            mean,
            geometric_mean(luminance),
            lit_mean(luminance),
            pixels.quantile(quantiles, 1).T,
        ]
        absolute = torch.log(torch.cat(levels, 1) + EPSILON) + 2

        log_cue_light = torch.log(cue_light + EPSILON)
        cue_targets = torch.sigmoid(
            self.cue_targets(torch.cat([relative, absolute, log_cue_light + 1], 1))
        )
        # ◇ Structure sees only relative quantities. ℓ anchors the exposure.
        theta = self.structure(relative) / 4
        anchor = torch.log(cue_targets) - log_cue_light
        eta = self.exposure(torch.cat([relative, absolute, anchor], 1)) + anchor.mean(
            1, keepdim=True
        )

        b, beta, w, u, v = (
            part[..., None] for part in theta.split([1, CONTEXT, CUES, CUES, CUES], 1)
        )
        rho = torch.exp(-_DISTANCES.to(device)[cues] / (math.sqrt(2) * (PATCHES - 1)))  # ◇
        delta = z[:, None] - z_cues[..., None]  # ◇
        field = (w * delta + u * rho * delta + v * rho * z_cues[..., None]).sum(1)
        log_gain = field + (beta[..., 0] * context).sum(1, keepdim=True) + b[..., 0] + eta
        return Prediction(log_gain.view(-1, 1, PATCHES, PATCHES), theta, eta, cues, cue_targets)


def geometric_mean(luminance: Tensor) -> Tensor:
    return torch.log(luminance + EPSILON).mean((2, 3)).exp()


def confidence(luminance: Tensor) -> Tensor:
    """C: how far a pixel's value tells of the light on it. Black tells nothing."""
    return luminance / (luminance + luminance.mean((2, 3), keepdim=True) + EPSILON)


def lit_mean(luminance: Tensor) -> Tensor:
    """Mean brightness, weighted by confidence, so that a black sky doesn't count."""
    weights = confidence(luminance) + 1e-6
    return (weights * luminance).sum((2, 3)) / weights.sum((2, 3))


def _smoothing(sigma_patches: float) -> Tensor:
    centres = (torch.arange(LUMINANCE_PX) + 0.5) * PATCHES / LUMINANCE_PX - 0.5
    return torch.softmax(
        -((centres[:, None] - torch.arange(PATCHES)) ** 2) / (2 * sigma_patches**2), 1
    )


_ENLARGE = _smoothing(0.9)


def enlarge(log_gain: Tensor) -> Tensor:
    """◇ G at 64×64, by Gaussian interpolation, which leaves no trace of the patch grid."""
    weights = _ENLARGE.to(log_gain.device)
    return weights @ log_gain @ weights.T
