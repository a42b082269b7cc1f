"""A command's model, look and format. Only headers are read, so a wrong one is refused at once."""

from pathlib import Path

from ultraled_cli.errors import UsageError
from ultraled_cli.options import PAPER_MAX_RATIO, Command, Format, LookName, Options
from ultraled_cli.store.models import find_model, read_header


def model_for(command: Command, options: Options) -> Path:
    name = options.model or ("rise" if command == "rise" else "fast")
    path = find_model(name)
    method = read_header(path).method
    if (method == "rise") != (command == "rise"):
        purpose = "`ultraled rise`" if method == "rise" else "RAW files"
        raise UsageError(f"the model {name} is for {purpose}; see `ultraled models`")
    if method == "paper":
        if command == "denoise":
            raise UsageError(
                f"the model {name} only gives lifted output; use `enhance`, or --model fast"
            )
        if options.ratio != "auto" and options.ratio > PAPER_MAX_RATIO:
            raise UsageError(
                f"the model {name} holds ratios up to {PAPER_MAX_RATIO}; use --model fast"
            )
        if options.look == "natural":
            raise UsageError(f"the model {name} has only the fusion look; use --model fast")
        if options.lock:
            raise UsageError(f"the model {name} can't hold its tone for --lock; use --model fast")
    return path


def look_for(options: Options) -> LookName:
    is_paper = options.model and read_header(find_model(options.model)).method == "paper"
    return options.look or ("fusion" if is_paper else "natural")


def format_for(command: Command, options: Options) -> Format:
    defaults: dict[Command, Format] = {"enhance": "tiff", "denoise": "dng", "rise": "jpeg"}
    is_sheet = options.compare and command == "denoise"
    return options.format or ("jpeg" if is_sheet else defaults[command])
