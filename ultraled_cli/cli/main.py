"""The `ultraled` command. Heavy libraries are imported only by the commands that need them."""

import os
import signal
import sys
from contextlib import suppress
from typing import Annotated, Any

import typer

from ultraled_cli import __version__
from ultraled_cli.cli import calibrate, develop, evaluate, models, train
from ultraled_cli.cli.memory import keep_freed_memory, keep_no_kernels
from ultraled_cli.cli.terminal import say, tell
from ultraled_cli.errors import UltraledError, describe

INTERRUPTED = 130
HELP = ["-h", "--help"]

app = typer.Typer(
    name="ultraled",
    help="Lift the shadows of a night photo, keep its highlights, and remove the noise.",
    context_settings={"help_option_names": HELP},
)
for _command in (develop.enhance, develop.denoise, develop.rise, develop.info):
    app.command()(_command)
app.command(rich_help_panel="The lab")(calibrate.calibrate)
app.add_typer(train.app, name="train", rich_help_panel="The lab")
app.command(rich_help_panel="The lab")(evaluate.evaluate)
app.add_typer(models.app, name="models", rich_help_panel="The lab")


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        say(f"ultraled {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        say(context.get_help())
        raise typer.Exit(2)


def _command_tree() -> Any:
    """The app, without the type that Typer's help would print beside each flag."""
    root = typer.main.get_command(app)
    commands: list[Any] = [root]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        for parameter in command.get_params(typer.Context(command, help_option_names=HELP)):
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
    return root


def run(arguments: list[str] | None = None) -> int:
    """Run one command line, and return its exit code. A failure is one line, never a traceback."""
    try:
        return int(_command_tree()(arguments, prog_name="ultraled", standalone_mode=False) or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except typer.TyperException as error:
        tell(f"error: {error.format_message()} See `ultraled --help`.")
        return 2
    except Exception as error:
        tell(f"error: {describe(error)}")
        return error.exit_code if isinstance(error, UltraledError) else 1


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    keep_freed_memory()
    if sys.argv[1:2] != ["train"]:
        keep_no_kernels()
    code = run()
    if code == INTERRUPTED:
        tell("interrupted; run the same command again to go on")
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Everything is written and closed, and tearing torch down takes a tenth of a whole run.
    os._exit(code)
