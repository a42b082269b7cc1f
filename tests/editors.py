"""Other programs' renderings of a RAW file, as sRGB from 0 to 1."""

import os
import subprocess

import numpy as np
import rawpy
import tifffile


def libraw(path):
    with rawpy.imread(str(path)) as raw:
        settings = {"no_auto_bright": True, "gamma": (2.4, 12.92), "adjust_maximum_thr": 0}
        return raw.postprocess(use_camera_wb=True, **settings) / 255


def darktable(program, path, folder, longest_px=0):
    """Without a workflow's modules: version 4.2 adds its tone mapper to mosaics alone."""
    return _rendered(
        folder,
        *(program("darktable-cli"), path, folder / "out.tif", "--icc-type", "SRGB"),
        *("--width", longest_px, "--height", longest_px, "--core", "--disable-opencl"),
        *("--conf", "plugins/darkroom/workflow=none"),
    )


def rawtherapee(program, path, folder, *profiles):
    """Neutral, unless `profiles` has "-d" for the defaults."""
    command = program("rawtherapee-cli"), "-q", "-o", folder / "out.tif", *profiles
    return _rendered(folder, *command, "-t", "-b8", "-c", path)


def _rendered(folder, *command):
    (folder / "out.tif").unlink(missing_ok=True)
    own_folders = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME"), str(folder))
    subprocess.run(
        [str(word) for word in command],
        check=True,
        capture_output=True,
        env=os.environ | own_folders,
    )
    pixels = np.atleast_3d(tifffile.imread(folder / "out.tif"))
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3)) / np.float32(np.iinfo(pixels.dtype).max)
