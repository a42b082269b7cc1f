"""Running a command over its inputs, and telling the user how each went."""

import json
import os
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ultraled_cli.batch.outcome import Outcome
from ultraled_cli.cli.memory import reuse_frames_in_children
from ultraled_cli.cli.terminal import progress_bar, say, table, tell
from ultraled_cli.errors import UsageError
from ultraled_cli.files.kinds import names_a_file
from ultraled_cli.options import Command

if TYPE_CHECKING:
    from ultraled_cli.batch.outputs import Outputs
    from ultraled_cli.batch.plan import Job
    from ultraled_cli.cli.settings import Settings

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def run_batch(command: Command, parameters: dict[str, Any]) -> int:
    from ultraled_cli.cli.settings import settings_for, share_of

    # A file's extension is a choice made now, so it outranks the config file's format.
    settings = settings_for(
        command,
        parameters,
        ignored=frozenset({"format"} if names_a_file(parameters["output"]) else ()),
    )
    options, share = settings.options, share_of(settings.shard)
    for flag, path in (("--reference", options.reference), ("--dark-frame", options.dark_frame)):
        if path is not None and not Path(path).is_file():
            raise UsageError(f"{path}: no such file; check {flag}")
    # The libraries read these as they are imported, here and in the decoder's process.
    os.environ.setdefault(
        "OMP_WAIT_POLICY", "PASSIVE"
    )  # Idle threads would spin beside busy tiles.
    if options.threads:
        os.environ.update(dict.fromkeys(THREAD_LIMITS, str(options.threads)))
    outputs, jobs = _outputs_and_jobs(command, settings)
    jobs = jobs[share]
    if any(job.others for job in jobs):
        reuse_frames_in_children()
    counts: Counter[str] = Counter()
    started = time.perf_counter()
    frames = sum(len(job.frames) for job in jobs)
    with progress_bar(command, frames, quiet=settings.quiet, counted=frames > len(jobs)) as show:

        def report(outcome: Outcome) -> None:
            counts[outcome.status] += 1
            _print(outcome, as_json=settings.json, quiet=settings.quiet)

        if settings.dry_run:
            for job in jobs:
                report(replace(outputs.settle(job)[0], merged=job.others))
        else:
            from ultraled_cli.batch.runner import Runner

            Runner(outputs, report, show).run(jobs)
    if len(jobs) > 1 and not settings.quiet:
        summary = ", ".join(f"{count} {status}" for status, count in counts.items())
        tell(f"{summary}, in {time.perf_counter() - started:.1f} s")
    return int(counts["failed"] > 0)


def _outputs_and_jobs(command: Command, settings: Settings) -> tuple[Outputs, list[Job]]:
    from ultraled_cli.batch.bursts import as_one, by_time
    from ultraled_cli.batch.inputs import find_inputs
    from ultraled_cli.batch.lock import locked
    from ultraled_cli.batch.outputs import Outputs
    from ultraled_cli.batch.plan import plan
    from ultraled_cli.cli.settings import seconds_of
    from ultraled_cli.pipelines.recipe import Recipe

    options = settings.options
    recipe = Recipe(command, options)
    inputs = find_inputs(settings.inputs, photos=command == "rise", recursive=settings.recursive)
    if settings.merge_gap is not None:
        inputs = by_time(inputs, seconds_of(settings.merge_gap))
    elif settings.merge:
        inputs = [as_one(inputs)]
    jobs = plan(command, inputs, settings.output, options)
    for kind in {job.format for job in jobs}:
        replace(options, format=kind)  # Refuses options that this format can't serve.
    outputs = Outputs(recipe, jobs, overwrite=settings.overwrite)
    return outputs, locked(jobs, outputs, measure=not settings.dry_run) if options.lock else jobs


def run_info(parameters: dict[str, Any]) -> int:
    from ultraled_cli.batch.decoder import Decoder
    from ultraled_cli.batch.info import inspect
    from ultraled_cli.batch.inputs import find_inputs
    from ultraled_cli.cli.settings import settings_for

    settings, failed = settings_for("info", parameters), False
    with closing(Decoder()) as decoder:
        for item in find_inputs(settings.inputs, photos=False, recursive=settings.recursive):
            outcome = (
                Outcome(item.path, "failed", error=item.error)
                if item.error
                else inspect(decoder, item.path, settings.options)
            )
            failed |= outcome.status == "failed"
            _print(outcome, as_json=settings.json, quiet=outcome.status == "failed")
    return int(failed)


def _print(outcome: Outcome, *, as_json: bool, quiet: bool) -> None:
    if outcome.error:
        tell(f"error: {outcome.input}: {outcome.error}")
    if not quiet:
        for warning in outcome.warnings:
            tell(f"warning: {outcome.input}: {warning}")
        if outcome.status == "skipped":
            tell(f"skipped {outcome.input}: {outcome.output} is done; --overwrite makes it again")
    source = f"{outcome.input} and {len(outcome.merged)} more" if outcome.merged else outcome.input
    if as_json:
        say(json.dumps(outcome.as_json()))
    elif quiet or outcome.status in ("failed", "skipped"):
        return
    elif outcome.details:
        _print_details(outcome)
    elif outcome.status == "planned":
        say(f"{source} -> {outcome.output}")
    else:
        say(f"{source} -> {outcome.output}  ratio {outcome.ratio:g}, {outcome.seconds:.1f} s")


def _print_details(outcome: Outcome) -> None:
    facts, noise = outcome.details, outcome.noise or {}
    lens = outcome.lens or {}
    corrections = [f"{fault} ({lens['found'][fault]})" for fault in lens["applied"]]
    shutter = facts["shutter_s"]
    rows = {
        "camera": facts["camera"],
        "lens": lens["name"] or lens["profile"],
        "corrections": ", ".join(corrections) or "none",
        "ISO": facts["iso"] and f"{facts['iso']:g}",
        "shutter": shutter and (f"1/{1 / shutter:.0f} s" if shutter < 0.3 else f"{shutter:g} s"),
        "aperture": facts["aperture"] and f"f/{facts['aperture']:.2g}",
        "sensor": "{width}×{height}, {layout}".format(**facts),
        "levels": "black {black_dn:g}, white {white_dn:g} DN".format(**facts),
        "noise": "gain {gain_dn:.3g} DN/e, read {read_sigma_dn:.3g} DN ({source})".format(**noise),
        "suggested ratio": f"{outcome.ratio:g}",
        "device": facts["device"],
    }
    say(str(outcome.input))
    table([(f"  {name}", value or "unknown") for name, value in rows.items()])
