"""The stages that work where the photosites lie, before a lens's geometry is corrected."""

import torch

from ultraled_cli.frames import RawFrame
from ultraled_cli.geometry import Size
from ultraled_cli.layouts import CELL_PX
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.scene import Scene
from ultraled_cli.planes.grid import Grid
from ultraled_cli.render.camera import Shading
from ultraled_cli.render.grain import Grain, Noise, grain_share
from ultraled_cli.render.highlights import Highlights, surroundings
from ultraled_cli.render.stages import Stage, run_whole
from ultraled_cli.runtime.device import to_planes

SURROUNDINGS_PX = 256


def noise_stages(prepared: Prepared, strength: float, *, grain: float) -> list[Stage]:
    """These read the frame's samples, so they are for the full size only. `grain` is 0 to 1."""
    frame, stages = prepared.frame, list[Stage]()
    if grain and (share := grain_share(prepared.noise, frame.white_dn, prepared.ratio)):
        stages.append(Grain(frame, prepared.ratio, share * grain, _evenness(prepared)))
    if strength < 1:
        stages.append(Noise(frame, 1 - strength))
    return stages


def _evenness(prepared: Prepared) -> Grid | None:
    """Where a merge has left more noise than usual, less of it makes the same grain."""
    if prepared.worth is None:
        return None
    factors = (prepared.worth.frames / prepared.worth.usual).clip(max=1) ** 0.5
    return Grid(to_planes(factors, torch.device("cpu")), (CELL_PX, CELL_PX))


def shading_of(frame: RawFrame, size: Size, device: torch.device) -> Grid | None:
    """The gains that the file says are part of decoding, over a copy of this size."""
    if frame.gain_map is None:
        return None
    return Grid.covering(to_planes(frame.gain_map.gains, device), size)


def sensor_stages(prepared: Prepared, scene: Scene) -> list[Stage]:
    frame, device = prepared.frame, scene.small.planes.device
    shading = shading_of(frame, scene.size, device)
    neutral = torch.from_numpy(prepared.neutral).to(device)
    saturation = prepared.saturation_dn / frame.white_dn
    small = scene.small.shrunk(SURROUNDINGS_PX).planes
    small_shading = shading_of(frame, (small.shape[2], small.shape[3]), device)
    shaded = small if small_shading is None else run_whole(small, [Shading(small_shading)])
    around = surroundings(shaded / neutral.view(3, 1, 1), small / saturation)
    highlights = Highlights(saturation, neutral, Grid.covering(around, scene.size), shading)
    return [highlights] if shading is None else [Shading(shading), highlights]
