"""The ISP: from clean camera RGB to the values of an output file, one window at a time."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ultraled_cli.frames import HDR_STOPS
from ultraled_cli.imaging import tone
from ultraled_cli.imaging.colour import SPACES
from ultraled_cli.imaging.geometry import Size, Window
from ultraled_cli.imaging.grid import Grid
from ultraled_cli.nets.device import to_planes
from ultraled_cli.options import ColourSpace
from ultraled_cli.pipelines.prepare import Prepared


class Camera:
    """What is particular to the camera: lens shading, white balance, clipping and its matrix."""

    def __init__(self, prepared: Prepared, size: Size, device: torch.device) -> None:
        """`size` is that of the copy of the frame that windows will be cut from."""
        frame = prepared.frame
        self.saturation = prepared.saturation_dn / frame.white_dn
        self.baseline = 2**frame.baseline_ev
        self.neutral = torch.from_numpy(prepared.neutral).to(device)
        self.matrix = torch.from_numpy(prepared.balanced_to_srgb).to(device) * self.baseline
        self.shading = None
        if frame.gain_map is not None:
            self.shading = Grid.covering(to_planes(frame.gain_map.gains, device), size)

    def clipped(self, camera: Tensor) -> Tensor | None:
        """How clipped each channel is, 0 to 1; None where nothing is."""
        if camera.max() <= tone.CLIP_RAMP[0] * self.saturation:
            return None
        return tone.clippedness(camera, self.saturation)

    def unshaded(self, camera: Tensor, window: Window) -> Tensor:
        return camera if self.shading is None else camera * self.shading.enlarged(window)

    def from_srgb(self, linear_srgb: Tensor) -> Tensor:
        to_camera = torch.linalg.inv((self.matrix / self.neutral).cpu()).to(linear_srgb.device)
        return tone.mix(to_camera * self.baseline, linear_srgb)

    def to_srgb(self, camera: Tensor, window: Window) -> Tensor:
        """Linear sRGB. Colours outside its gamut have negative channels."""
        clipped, camera = self.clipped(camera), self.unshaded(camera, window)
        if clipped is None:
            return tone.mix(self.matrix / self.neutral, camera)
        return tone.mix(
            self.matrix, tone.mend_highlights(camera / self.neutral.view(3, 1, 1), clipped)
        )


@dataclass(frozen=True)
class Display:
    """Gamut, highlight shoulder and encoding. Colours inside sRGB look the same in every space."""

    space: ColourSpace
    knee: float
    exposure: float = 1

    def encode(self, linear_srgb: Tensor, inside: Tensor, gain: Tensor | float) -> Tensor:
        """`inside` is `linear_srgb` brought into sRGB's gamut. The result is from 0 to 1."""
        lifted = inside * (gain if self.exposure == 1 else gain * self.exposure)
        encoded = tone.shoulder(tone.encode_srgb(lifted), self.knee)
        if self.space == "srgb":
            return encoded
        shown = tone.decode_srgb(encoded)
        scale = shown.amax(1, keepdim=True) / (inside.amax(1, keepdim=True) + 1e-9)
        # Give back the saturation that sRGB couldn't hold.
        shown = shown + (linear_srgb - inside) * scale * (1 - shown.amin(1, keepdim=True))
        return tone.encode_in(shown, SPACES[self.space])

    def hdr_gain(self, inside: Tensor, gain: Tensor | float) -> Tensor:
        """What the shoulder took from each pixel, as a share of `HDR_STOPS`."""
        lifted = (inside * gain * self.exposure).amax(1, keepdim=True).clamp_(min=1e-4)
        shown = tone.decode_srgb(tone.shoulder(tone.encode_srgb(lifted), self.knee))
        return (lifted / shown).log_().div_(HDR_STOPS * math.log(2))
