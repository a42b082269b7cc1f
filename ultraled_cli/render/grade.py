"""The user's contrast and saturation, on lifted linear sRGB, before any look's curve."""

from torch import Tensor

from ultraled_cli.colour import LUMA
from ultraled_cli.planes.pointwise import power, weighted_sum
from ultraled_cli.render.gamut import into_gamut

PIVOT, TOE = 0.16, 0.002
CONTRAST_STOPS = 0.75
"""`--contrast` 0 and 2 change the slope of the tones by this much."""


def graded(lifted: Tensor, contrast: float, saturation: float) -> Tensor:
    if saturation != 1:
        lifted = into_gamut(weighted_sum(lifted, LUMA).lerp(lifted, saturation))
    if contrast != 1:
        level = (weighted_sum(lifted, LUMA) + lifted.amax(1, keepdim=True)) / 2
        slope = 2 ** ((contrast - 1) * CONTRAST_STOPS)
        lifted = lifted * power((level + TOE) / PIVOT, slope - 1)
    return lifted
