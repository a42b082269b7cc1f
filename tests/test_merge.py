"""Merging bursts, brackets and stacks: the picture, and the command around it."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import shots
import tifffile

from ultraled_cli import RawFrame, UltraledError
from ultraled_cli.batch.outputs import Outputs
from ultraled_cli.batch.plan import Job
from ultraled_cli.batch.runner import Runner
from ultraled_cli.files.read.raw import read_raw
from ultraled_cli.layouts import LAYOUTS
from ultraled_cli.metadata import Metadata
from ultraled_cli.options import Options
from ultraled_cli.pipelines.merge import prepare_burst
from ultraled_cli.pipelines.recipe import Recipe

WHITE_DN = 16383 - 512
PATTERNS = {"bayer": "RGGB", "xtrans": shots.XTRANS, "linear": "linear", "mono": "mono"}
INSIDE = np.s_[24:-24, 24:-24]
SCENE = cv2.GaussianBlur(shots.leaves(), (0, 0), 0.7)


def frame_of(scene, seed, kind="bayer", **sensor):
    values = shots.expose(scene, PATTERNS[kind], seed=seed, **sensor).astype(np.float32)
    like = RawFrame.from_bayer(
        np.zeros((16, 16)),
        "RGGB",
        512,
        16383,
        neutral=shots.NEUTRAL,
        xyz_to_camera=shots.XYZ_TO_CAMERA,
    )
    return replace(like, samples=values - 512, layout=LAYOUTS[kind], metadata=Metadata(iso=1600))


def shaken(scene, seed, px=7):
    """Seed 0 leaves it where it is."""
    rng, (height, width) = np.random.default_rng(seed), scene.shape[:2]
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-0.6, 0.6), 1)
    warp[:, 2] += rng.uniform(-px, px, 2)
    moved = cv2.warpAffine(scene, warp, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
    return moved if seed else scene


def burst_of(scene, count, kind="bayer"):
    return [frame_of(shaken(scene, seed), seed, kind) for seed in range(count)]


def misses(frame, scene):
    """Each sample's error in DN, on the first frame's scale."""
    truth = frame_of(scene / 8, 0, frame.layout.kind, gain=0, white=16383 * 4 - 512 * 3).samples * 2
    return frame.samples * 2**frame.baseline_ev - truth


def merged(frames):
    return prepare_burst(frames, Options(lens="off"))


@pytest.mark.parametrize("kind", PATTERNS)
def test_six_shaken_frames_leave_a_sixth_of_the_noise_and_say_so(kind):
    scene = SCENE / 60
    frames = burst_of(scene, 6, kind)
    result = merged(frames)
    one, six = (np.var(misses(frame, scene)[INSIDE]) for frame in (frames[0], result.frame))
    assert one / six > 5.5
    assert result.worth.usual == pytest.approx(6, rel=0.12)


def test_a_shake_of_a_fifth_of_the_frame_is_found():
    wide = shots.leaves(400, 560) / 60
    frames = [frame_of(wide[y : y + 300, x : x + 420], y) for y, x in [(10, 20), (73, 111)]]
    assert np.median(merged(frames).worth.frames[10:, 14:]) > 1.8


def test_a_near_wall_and_a_far_one_are_both_merged():
    def view(step):
        near, far = (np.roll(SCENE, speed * step, 1) / 40 for speed in (5, 1))
        return np.vstack([far, near[::-1]])

    result = merged([frame_of(view(step), step) for step in range(4)])
    for wall in (np.s_[3:27, 4:42], np.s_[37:61, 4:42]):
        assert np.quantile(result.worth.frames[wall], 0.1) > 3.3


@pytest.mark.parametrize("contrast", [0.6, 3])
def test_what_moves_is_shown_where_the_first_frame_has_it(engine, contrast):
    def view(step):
        scene = SCENE / 60 + 0.002
        scene[100:150, 90 + 30 * step : 130 + 30 * step] = 0.005 * contrast
        return scene

    frames = [frame_of(shaken(view(step), step), step) for step in range(6)]
    one, six = (
        shots.encode(shots.linear_srgb(engine.denoise(f)) * 40) for f in (frames[0], frames)
    )
    truth, mover, path = shots.encode(view(0) * 40), np.s_[92:158, 82:138], np.s_[92:158, 138:290]
    assert shots.psnr(six[INSIDE], truth[INSIDE]) > shots.psnr(one[INSIDE], truth[INSIDE]) + 2
    for part in (mover, path):
        assert shots.psnr(six[part], truth[part]) > shots.psnr(one[part], truth[part]) - 0.3


def test_a_faint_thing_that_moves_leaves_no_trail():
    def view(step):
        wall = shots.wall(0.003, 256, 384)
        wall[80:176, 60 + 24 * step : 156 + 24 * step] *= 1.06
        return wall

    result = merged([frame_of(view(step), step) for step in range(8)]).frame
    errors, level = misses(result, view(0)), result.samples.mean()
    assert max(abs(errors[96:160, x : x + 48].mean()) for x in (72, 170, 220)) < 0.015 * level


def test_where_frames_are_missing_there_is_no_patch_of_noise(engine):
    wall = shots.wall(0.003, 384, 512)
    covered = wall.copy()
    covered[48:144, 80:176] *= 5
    frames = [frame_of(covered if seed else wall, seed) for seed in range(8)]
    one, eight = (shots.linear_srgb(engine.denoise(f))[32:160, 64:192] for f in (frames[0], frames))
    assert eight.mean() == pytest.approx(0.003, rel=0.02)
    assert eight[..., 1].std() < 1.3 * one[..., 1].std()


def bracket_scene():
    """Deep shadows below, and clouds above that the bright frame clips."""
    return SCENE * np.where(np.arange(256) < 110, 6, 0.02)[:, None, None]


@pytest.mark.parametrize("stops", [(0, -3), (-3, 0), (-1.5, 0, -3)])
def test_a_bracket_takes_highlights_from_the_darker_and_shadows_from_the_brighter(stops):
    scene = bracket_scene()
    frames = [frame_of(shaken(scene, i) * 2.0**ev, i) for i, ev in enumerate(stops)]
    wanted, result = scene * 2.0 ** stops[0], merged(frames)
    errors = misses(result.frame, wanted) / 2.0 ** stops[0]
    truth = frame_of(scene / 8, 0, gain=0).samples * 8
    highlights = (errors / (truth + 1))[16:96, 24:-24][truth[16:96, 24:-24] > WHITE_DN]
    assert len(highlights) > 3000
    assert np.quantile(np.abs(highlights), 0.95) < 0.12 and abs(highlights.mean()) < 0.03
    brightest = misses(frame_of(scene, 9), scene)[140:-24, 24:-40].std()
    assert errors[140:-24, 24:-40].std() < 1.25 * brightest


def test_a_highlight_that_the_darker_frame_missed_keeps_its_surroundings_colour(engine):
    sky = np.vstack([shots.wall(2.5, 128, 384), SCENE[128:] / 4])
    with_bird = sky.copy()
    with_bird[40:70, 150:200] = 0.05
    result = engine.denoise([frame_of(sky, 0), frame_of(with_bird / 4, 1)])
    seen = shots.linear_srgb(result)[30:80, 140:210] * 2**result.picture.baseline_ev
    assert np.abs(seen / 2.5 - 1).max() < 0.15


def test_a_lamp_that_all_frames_clip_stays_clipped():
    scene = shots.with_lamp(SCENE / 60, 120, 200, 14)
    result = merged(burst_of(scene, 4))
    assert result.frame.baseline_ev == 0
    assert result.frame.samples[112:128, 192:208].min() > 0.99 * WHITE_DN


class Sky:
    """Stars that turn about a pole above the frame, over still ground."""

    HEIGHT, WIDTH, HORIZON, GLOW = 400, 576, 300, 0.004

    def __init__(self):
        rng = np.random.default_rng(0)
        grid = np.mgrid[30:520:18, 36:270:18].reshape(2, -1).T
        self.places = grid + rng.uniform(-4, 4, grid.shape)
        self.magnitudes = rng.uniform(3.5, 7.5, len(grid)) - 2.5 * (rng.random(len(grid)) < 0.1)
        self.ground = shots.leaves(self.HEIGHT - self.HORIZON, self.WIDTH) / 100

    def at(self, step):
        turn = cv2.getRotationMatrix2D((100, -500), 0.15 * step, 1)
        light = np.full((self.HORIZON, self.WIDTH), self.GLOW)
        for (x, y), magnitude in zip(
            self.places @ turn[:, :2].T + turn[:, 2], self.magnitudes, strict=True
        ):
            down, across = np.ogrid[int(y) - 4 : int(y) + 6, int(x) - 4 : int(x) + 6]
            spot = np.exp(-((down - y) ** 2 + (across - x) ** 2) / 2.4)
            light[down, across] += 0.6 * 10 ** (-0.4 * magnitude) * spot
        return np.vstack([np.dstack([light] * 3), self.ground])

    def peaks(self, picture):
        x, y = np.rint(self.places).astype(int).T
        return picture[y, x, 1] - self.GLOW

    def limit(self, picture):
        """The magnitude at which half of the stars stand above all but a thousandth of the bare sky."""
        sky = np.s_[30:270, 30:520, 1]
        bare = picture[sky][self.at(0)[sky] < self.GLOW * 1.002]
        shown = self.peaks(picture) > np.quantile(bare, 0.999) - self.GLOW
        return np.sort(self.magnitudes)[shown.sum() - 1]


def test_a_stack_keeps_stars_and_ground_sharp_and_shows_a_magnitude_more(engine):
    sky = Sky()
    frames, truth = [frame_of(sky.at(step), step) for step in range(16)], sky.at(0)
    one, stack = (shots.linear_srgb(engine.denoise(f)) for f in (frames[0], frames))
    bright = sky.magnitudes < 4
    kept = [np.median((sky.peaks(p) / sky.peaks(truth))[bright]) for p in (one, stack)]
    ground = [
        shots.psnr(shots.encode(p[300:] * 100), shots.encode(truth[300:] * 100))
        for p in (one, stack)
    ]
    assert sky.limit(stack) >= sky.limit(one) + 1
    assert kept[1] > min(kept[0], 1) - 0.05
    assert ground[1] > ground[0] + 3


@pytest.mark.parametrize(("size", "most"), [((16, 16), 1.01), ((17, 403), 1.01), ((391, 83), 0.7)])
@pytest.mark.parametrize("kind", ["bayer", "xtrans", "linear"])
def test_frames_of_any_size_merge(size, most, kind):
    """The smallest can't tell their noise, and are only left no worse."""
    wall = shots.wall(0.01, *size)
    frames = [frame_of(wall, seed, kind) for seed in range(3)]
    assert misses(merged(frames).frame, wall).std() < most * misses(frames[0], wall).std()


@pytest.mark.parametrize("level", [0, 5])
def test_frames_that_are_all_black_or_all_clipped_merge(level):
    frames = [frame_of(shots.wall(level, 64, 96), seed) for seed in range(3)]
    samples = merged(frames).frame.samples
    assert samples.mean() == pytest.approx(frames[0].samples.mean(), abs=1)


def test_a_copy_of_a_frame_is_left_out_and_the_callers_frames_are_untouched(engine):
    first, second = burst_of(SCENE[:96, :128] / 60, 2)
    before, shares = first.samples.copy(), []
    twice = engine.denoise([first, second, first], shares.append)
    assert np.array_equal(twice.pixels, engine.denoise((first, second)).pixels)
    assert twice.warnings == ("frame 3 is a copy of another frame, and is left out",)
    assert np.array_equal(first.samples, before)
    assert shares == sorted(shares) and shares[1:3] == [1 / 3, 2 / 3] and shares[-1] == 1


def test_an_empty_list_is_refused_and_a_list_of_one_is_that_frame(engine):
    frame = frame_of(SCENE[:64, :64] / 60, 0)
    assert np.array_equal(engine.enhance([frame]).pixels, engine.enhance(frame).pixels)
    with pytest.raises(UltraledError, match="no frames"):
        engine.enhance([])


def write_burst(folder, times, scene=SCENE[:128, :192] / 30, **dng):
    folder.mkdir(exist_ok=True)
    for seed, (name, time) in enumerate(times.items()):
        tags = [(306, "s", 0, f"2024:03:01 {time}")] if time else []
        shots.shoot(folder / name, shaken(scene, seed), seed=seed, dng={"tags": tags} | dng)
    return [folder / name for name in times]


@pytest.fixture
def burst(tmp_path):
    return write_burst(
        tmp_path / "in", {"a.dng": "20:00:00", "b.dng": "20:00:01", "c.dng": "20:00:02"}
    )


def test_the_result_has_the_first_inputs_name_and_time_and_equals_the_apis(cli, engine, burst):
    a, b, c = burst
    (record,) = cli("denoise", b, c, a, "--merge", "--json").records
    output = b.with_name("b_ultraled.dng")
    assert (record["input"], record["merged"], record["output"]) == (
        str(b),
        [str(c), str(a)],
        str(output),
    )
    assert sorted(path.name for path in b.parent.iterdir()) == [
        "a.dng",
        "b.dng",
        output.name,
        "c.dng",
    ]
    assert read_raw(output).metadata.taken.second == 1
    result = engine.denoise([b, str(c), a])
    result.save(by_api := b.parent.parent / "api.dng")
    assert np.array_equal(read_raw(by_api).samples, read_raw(output).samples)
    assert (
        cli("denoise", b, c, a, "--merge", "-o", by_api, "--json").records[0]["status"] == "skipped"
    )
    with pytest.raises(UltraledError, match="never overwritten"):
        result.save(c, overwrite=True)


def test_a_merge_is_done_only_for_its_own_frames(cli, burst):
    def planned(*words):
        (record,) = cli("enhance", *words, "--json", "--dry-run").records
        return record["status"], record["output"]

    output = cli("enhance", burst[0].parent, "--merge", "--json").records[0]["output"]
    assert planned(*burst, "--merge") == ("skipped", output)
    for other in (planned(*burst[:2], "--merge"), planned(burst[0])):
        assert other[0] == "planned" and other[1] != output
    shots.shoot(burst[2], SCENE[:128, :192] / 30, seed=7)
    assert planned(*burst, "--merge")[0] == "planned"
    assert cli("denoise", *burst, "--merge", "-o", burst[1], "--overwrite").failed_with(
        2, "an input"
    )


STRANGERS = {
    "another camera": lambda path: shots.shoot(
        path, SCENE[:128, :192] / 30, dng={"model": "Model 2"}
    ),
    "image size": lambda path: shots.shoot(path, SCENE[:128, :200] / 30),
    "another scene": lambda path: shots.shoot(path, SCENE[128:, 192:] / 30),
    "empty": lambda path: path.write_bytes(b""),
    "no such file": lambda path: None,
}


@pytest.mark.parametrize("cause", STRANGERS)
def test_a_frame_that_does_not_belong_is_refused_by_name(cli, burst, tmp_path, cause):
    STRANGERS[cause](stranger := tmp_path / "stranger.dng")
    ran = cli("enhance", *burst[:2], stranger, burst[2], "--merge", "-o", tmp_path / "out")
    assert ran.failed_with(1, cause) and f"{stranger}: " in ran.err
    assert list(tmp_path.glob("out/*")) == []


def test_a_blank_frame_is_of_another_scene():
    with pytest.raises(UltraledError, match="frame 2: of another scene"):
        merged([frame_of(SCENE / 30, 0), frame_of(shots.wall(0.007, 256, 384), 1)])


def test_a_gap_splits_a_folder_by_time_and_camera(cli, tmp_path):
    folder = tmp_path / "in"
    times = {"9.dng": "23:59:50", "1.dng": "23:59:52", "2.dng": "23:59:54", "3.dng": "23:59:57"}
    write_burst(folder, times | {"4.dng": None})
    write_burst(folder, {"x.dng": "23:59:51", "y.dng": "23:59:53"}, model="Model 2")
    ran = cli("enhance", folder, "--merge-gap", "2", "--json", "--dry-run")
    found = [
        [r["status"], *(name[-5] for name in [r["input"], *r.get("merged", [])])]
        for r in ran.records
    ]
    assert found == [["planned", "3"], ["failed", "4"], ["planned", *"912"], ["planned", *"xy"]]
    assert ran.code == 1 and "4.dng: doesn't state when it was taken" in ran.err
    assert cli("enhance", folder, "--merge-gap", "-1").failed_with(2, "--merge-gap must be")


def test_a_gap_is_counted_from_the_end_of_a_long_exposure(cli, tmp_path):
    for seed, time in enumerate(["01:00:00", "01:00:21", "01:00:50"]):
        tags = [(306, "s", 0, f"2024:03:01 {time}"), (33434, "2I", 1, (20, 1))]
        shots.shoot(tmp_path / f"{seed}.dng", SCENE[:32, :32], seed=seed, dng={"tags": tags})
    ran = cli("denoise", tmp_path, "--merge-gap", "2", "--json", "--dry-run")
    assert [len(record.get("merged", [])) for record in ran.records] == [1, 0]


@pytest.mark.parametrize(
    ("text", "fraction", "seconds"),
    [
        (b"2024:03:01 10:00:05", b"25 ", 5.25),
        (b"2024:03:01 10:00:05", b"", 5),
        (b"    :  :  ", b"1", None),
    ],
)
def test_the_time_taken_has_its_fraction_of_a_second(text, fraction, seconds):
    taken = Metadata(exif_tags={36867: (2, text), 37521: (2, fraction)}).taken
    assert (taken and taken.second + taken.microsecond / 1e6) == seconds


def test_progress_counts_frames(burst, tmp_path):
    job, done = Job(burst[0], tmp_path / "a.tiff", "tiff", others=tuple(burst[1:])), []
    outputs = Outputs(Recipe("enhance", Options()), [job], overwrite=False)
    Runner(outputs, lambda _: None, done.append).run([job])
    assert done[:3] == [0, 1, 2] and done[-1] == 3
    assert tifffile.imread(job.output).shape == (128, 192, 3)


def test_a_real_hand_held_bracket(data):
    bright, dark = (data / f"raw/nikon_d5000_{name}.dng" for name in ("bright", "dark"))
    result = merged([dark, bright])
    alone = read_raw(dark).samples
    shadows, branches = np.s_[200:260, 250:300], np.s_[100:500, 3300:3900]
    assert np.median(result.worth.frames[shadows]) > 4
    # A second edge beside a branch would be a difference of half the sky's brightness.
    change = cv2.blur((result.frame.samples - alone)[branches], (2, 2))
    assert np.quantile(np.abs(change), 0.999) < 0.1 * np.median(alone[branches])
