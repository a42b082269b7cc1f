"""Clean scenes from a folder, and random views of them."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ultraled_cli.colour import LUMA
from ultraled_cli.errors import UsageError
from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate import generated
from ultraled_cli.lab.simulate.clean import SCENE_SUFFIXES, read_scene

HELD_OUT_ONE_IN, READERS = 12, 4
HDR_SHARE = 0.35
GENERATED = (generated.wall, generated.patches, generated.stars, generated.windows)
GENERATED_MIX = (0.42, 0.22, 0.28, 0.08)


def scene_paths(folder: Path) -> list[Path]:
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SCENE_SUFFIXES and not path.name.startswith(".")
    )
    if not paths:
        raise UsageError(f"{folder}: no clean scenes here; give a folder of RAWs, photos or EXRs")
    return paths


@dataclass(frozen=True)
class Library:
    """Linear sRGB scenes, (H, W, 3). Those in `hdr` have lights of their own."""

    photos: list[Array]
    hdr: list[Array]

    @classmethod
    def split(cls, folder: Path) -> tuple[Library, Library]:
        """The scenes to train on, and those held out for validation, chosen by file name."""
        training, held_out = cls([], []), cls([], [])
        paths = scene_paths(folder)
        with ThreadPoolExecutor(READERS) as pool:
            scenes = list(pool.map(read_scene, paths))
        for path, scene in zip(paths, scenes, strict=True):
            is_held_out = zlib.crc32(bytes(Path(path.name))) % HELD_OUT_ONE_IN == 0
            library = held_out if is_held_out else training
            (library.hdr if scene.max() > 1.01 else library.photos).append(scene)
        # A handful of scenes can't be split; validation then differs by its crops and noise only.
        if not all(part.photos or part.hdr for part in (training, held_out)):
            training = held_out = cls(
                training.photos + held_out.photos, training.hdr + held_out.hdr
            )
        return training, held_out

    def draw(
        self,
        rng: np.random.Generator,
        size: tuple[int, int],
        zoom: float = 1,
        generated_share: float = 0.16,
        *,
        mirror: bool = False,
    ) -> tuple[Array, bool]:
        """A random view of `size` (height, width), and whether it has lights of its own.

        A scene that is too small is enlarged, which softens it, or with `mirror` continued.
        """
        if rng.random() < generated_share:
            return GENERATED[rng.choice(len(GENERATED), p=GENERATED_MIX)](rng, *size), False
        is_hdr = bool(self.hdr) and (not self.photos or rng.random() < HDR_SHARE)
        scenes = self.hdr if is_hdr else self.photos
        view = random_view(scenes[rng.integers(len(scenes))], rng, size, zoom, mirror)
        if rng.random() < 0.3:
            # Finished photos are more saturated than the scenes they were taken of.
            keep = rng.uniform(0.4, 1)
            view = cv2.transform(view, keep * np.eye(3) + (1 - keep) * LUMA)
        return view, is_hdr


def random_view(
    scene: Array, rng: np.random.Generator, size: tuple[int, int], zoom: float, mirror: bool
) -> Array:
    """A flipped or turned crop, magnified by `zoom`."""
    turned = rng.random() < 0.25
    height, width = size[::-1] if turned else size
    if mirror:
        short = (np.ceil(np.divide((height, width), zoom)) - scene.shape[:2]).clip(0).astype(int)
        scene = cv2.copyMakeBorder(scene, 0, short[0], 0, short[1], cv2.BORDER_REFLECT)
    zoom = max(zoom, height / scene.shape[0], width / scene.shape[1])
    rows, columns = int(height / zoom), int(width / zoom)
    top, left = rng.integers(scene.shape[0] - rows + 1), rng.integers(scene.shape[1] - columns + 1)
    view = scene[top : top + rows, left : left + columns]
    if zoom > 1:
        # Enlarging square roots keeps the filter's ringing small beside lamps.
        view = cv2.resize(np.sqrt(view), (width, height), interpolation=cv2.INTER_CUBIC) ** 2
    elif zoom < 1:
        view = cv2.resize(view, (width, height), interpolation=cv2.INTER_AREA)
    view = cv2.transpose(view) if turned else view
    return cv2.flip(view, int(rng.integers(-1, 2))) if rng.random() < 0.75 else view.copy()
