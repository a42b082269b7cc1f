"""The ratio-map network. It sees a small copy of the whole frame, so it costs almost nothing."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ultraled_cli.nets.unet import Level, UNet
from ultraled_cli.planes.pointwise import encode_srgb
from ultraled_cli.render import fusion


class RatioNet(nn.Module):
    """Predicts the gains that fusing a clean, full-size bracket would give.

    It starts from a fusion of the small copy, which knows neither the detail that shrinking
    took away nor what the denoiser got wrong.
    """

    def __init__(self, levels: Sequence[Level]) -> None:
        super().__init__()
        self.unet = UNet(8, 4, levels)

    def forward(
        self, linear: Tensor, fused_log_gain: Tensor, ratio: Tensor, shrink: Tensor
    ) -> Tensor:
        """A ratio map's four planes. `shrink` is the frame's size over that of `linear`."""
        light = fusion.guide(linear, ratio)
        mean_gain = fused_log_gain.mean(1, keepdim=True)
        slope = fusion.local_slope(mean_gain, light).clamp(-1, 0.25)
        stops = ratio.log2()
        features = [
            encode_srgb(linear.clamp(0, 1) * fused_log_gain.exp2()) * 4 - 2,
            light / 3,
            mean_gain / 3 - 1,
            slope * 2,
            (stops / 3 - 2).expand_as(light),
            (shrink.log2() / 2).clamp(max=1.5).expand_as(light),
        ]
        # The correction fades out with the lift, so a ratio of 1 changes nothing.
        change = self.unet.any_size(torch.cat(features, 1)) * (stops / 3).clamp(max=1)
        return fusion.as_planes(
            fused_log_gain + change[:, :3] / 2, slope + change[:, 3:] / 2, linear, ratio
        )
