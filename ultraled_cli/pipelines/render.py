"""The ISP: from the clean picture to the values of an output file, one window at a time."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.colour import SPACES
from ultraled_cli.geometry import Size, Window
from ultraled_cli.options import ColourSpace
from ultraled_cli.pictures import HDR_STOPS
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.planes.grid import Grid
from ultraled_cli.planes.pointwise import decode_srgb, encode_srgb, mix
from ultraled_cli.render.gamut import encode_in, lighten_blue
from ultraled_cli.render.highlights import CLIP_RAMP, clippedness, mend_highlights
from ultraled_cli.render.tone import shoulder
from ultraled_cli.runtime.device import to_planes


class Camera:
    """What is particular to the camera: lens shading, white balance, clipping and its matrix."""

    def __init__(self, prepared: Prepared, size: Size, device: torch.device) -> None:
        """`size` is that of the copy of the frame that windows will be cut from."""
        frame = prepared.frame
        self.saturation = prepared.saturation_dn / frame.white_dn
        self.baseline = 2**frame.baseline_ev
        self.neutral = torch.from_numpy(prepared.neutral).to(device)
        self.matrix = torch.from_numpy(prepared.camera_to_srgb).to(device)
        inverse = np.linalg.inv(prepared.camera_to_srgb)
        self.inverse = torch.from_numpy(inverse).to(device)
        self.safe_level = CLIP_RAMP[0] * self.saturation / np.abs(inverse).sum(1).max()
        """No channel of the sensor is near clipping under this sRGB level."""
        self.shading = None
        if frame.gain_map is not None:
            self.shading = Grid.covering(to_planes(frame.gain_map.gains, device), size)

    def unshaded(self, camera: Tensor, window: Window) -> Tensor:
        return camera if self.shading is None else camera * self.shading.enlarged(window)

    def from_srgb(self, linear_srgb: Tensor) -> Tensor:
        return mix(self.inverse, linear_srgb)

    def corrected(self, rgb: Tensor, window: Window) -> Tensor:
        """A `Source`'s window as linear sRGB. Colours outside its gamut have negative channels."""
        if self.shading is None and max(rgb.amax(), -rgb.amin()) < self.safe_level:
            return rgb if self.baseline == 1 else rgb * self.baseline
        camera = self.from_srgb(rgb)
        clipped = clippedness(camera, self.saturation)
        balanced = self.unshaded(camera, window).div_(self.neutral.view(3, 1, 1))
        to_srgb = self.matrix * self.neutral * self.baseline
        return mix(to_srgb, mend_highlights(balanced, clipped))


@dataclass(frozen=True)
class Display:
    """Gamut, highlight shoulder and encoding. Colours inside sRGB look the same in every space."""

    space: ColourSpace
    knee: float
    exposure: float = 1

    def encode(self, linear_srgb: Tensor, inside: Tensor, gain: Tensor | float) -> Tensor:
        """`inside` is `linear_srgb` brought into sRGB's gamut. The result is from 0 to 1."""
        lifted = inside * (gain if self.exposure == 1 else gain * self.exposure)
        lighten_blue(lifted)
        encoded = shoulder(encode_srgb(lifted), self.knee)
        if self.space == "srgb":
            return encoded
        shown = decode_srgb(encoded)
        scale = shown.amax(1, keepdim=True) / (inside.amax(1, keepdim=True) + 1e-9)
        # Give back the saturation that sRGB couldn't hold.
        shown = shown + (linear_srgb - inside) * scale * (1 - shown.amin(1, keepdim=True))
        return encode_in(shown, SPACES[self.space])

    def hdr_gain(self, inside: Tensor, gain: Tensor | float) -> Tensor:
        """What the shoulder took from each pixel, as a share of `HDR_STOPS`."""
        lifted = (inside * gain * self.exposure).amax(1, keepdim=True).clamp_(min=1e-4)
        shown = decode_srgb(shoulder(encode_srgb(lifted), self.knee))
        return (lifted / shown).log_().div_(HDR_STOPS * math.log(2))
