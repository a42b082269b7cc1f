"""`ultraled models`."""

import json
import re
from pathlib import Path
from typing import Annotated

import typer

from ultraled_cli.cli.terminal import say, table, tell
from ultraled_cli.errors import UsageError, naming

app = typer.Typer(help="List, import and remove models.")

AsJson = Annotated[bool, typer.Option("--json", help="Print one line of JSON for each model.")]


@app.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_models(as_json)


@app.command("list")
def list_models(as_json: AsJson = False) -> None:
    """Show the shipped models and your own."""
    from ultraled_cli.store.models import installed_models, is_shipped, read_header

    records = []
    for name, path in sorted(installed_models().items()):
        try:
            header = read_header(path)
        except UsageError as error:
            tell(f"warning: {error}")
            continue
        origin = "shipped" if is_shipped(name) else "yours"
        records.append(
            {
                "name": name,
                "method": header.method,
                "origin": origin,
                "licence": header.licence,
                "description": header.description,
                "path": str(path),
            }
        )
    if as_json:
        for record in records:
            say(json.dumps(record))
    else:
        columns = ["name", "method", "origin", "licence", "description"]
        table([columns, *([record[column] for column in columns] for record in records)])


@app.command("import")
def import_model(
    files: Annotated[
        list[Path], typer.Argument(metavar="RATIO.pth DENOISER.pth | MODEL.safetensors")
    ],
    name: Annotated[str, typer.Option(help="The name to give --model.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace your model of that name.")
    ] = False,
) -> None:
    """Add the UltraLED authors' two checkpoints, or a model that you trained."""
    if len(files) > 2:
        raise UsageError("give RATIO.pth and DENOISER.pth, or one .safetensors model")
    path = _own_path(name)
    if path.exists() and not overwrite:
        raise UsageError(
            f"you already have a model named {name}; add --overwrite, or choose another name"
        )
    from ultraled_cli.lab.importing import AUTHORS_LICENCE, import_checkpoints
    from ultraled_cli.nets.model import Model

    model = import_checkpoints(*files) if len(files) == 2 else Model.load(files[0])
    with naming(path):
        model.save(path)
    say(f"imported {name}; use it with --model {name}")
    if len(files) == 2:
        say(f"The authors' weights are under {AUTHORS_LICENCE}: don't use them for paid work.")


@app.command()
def remove(name: str) -> None:
    """Delete one of your own models."""
    path = _own_path(name)
    if not path.exists():
        raise UsageError(f"you have no model named {name}; see `ultraled models`")
    with naming(path):
        path.unlink()
    say(f"removed {name}")


def _own_path(name: str) -> Path:
    from ultraled_cli.store.folders import models_folder
    from ultraled_cli.store.models import SUFFIX, is_shipped

    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UsageError(f"{name!r} can't name a model; use letters, digits, dots and dashes")
    if is_shipped(name):
        raise UsageError(f"{name} is a shipped model, and can't be replaced or removed")
    return models_folder() / f"{name}{SUFFIX}"
