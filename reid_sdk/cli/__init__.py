"""The `reid` command."""

from __future__ import annotations

import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from reid_sdk.cli.run import new_app, run_app

GROUP = "reid_sdk.commands"
EXPORTERS = "To export a model, run python -m export.NAME: onnx, tensorrt, triton or deepstream."


def main() -> None:
    if sys.argv[1:2] == ["export"]:  # or the parser would suggest `report` and `import`
        print(f"error: no such command. {EXPORTERS}", file=sys.stderr)
        raise SystemExit(2)
    run_app(app_for(sys.argv[1:]))


def app_for(arguments: list[str]) -> typer.Typer:
    """Every subcommand is an entry point, and only the one that is called gets imported."""
    app = new_app("Find a person on other cameras.")
    app.callback(no_args_is_help=True, epilog=EXPORTERS)(_root)
    commands = {point.name: point for point in entry_points(group=GROUP)}
    called = [name for name in arguments[:1] if name in commands]
    for name in called or sorted(commands):
        command = commands[name].load()
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"reid-sdk {version('reid-sdk')}")
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass  # with a callback, one loaded command is still a subcommand
