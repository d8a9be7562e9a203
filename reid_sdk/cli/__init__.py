"""The `reid` command."""

from __future__ import annotations

import sys
from importlib.metadata import entry_points

import typer

from reid_sdk.cli.run import new_app, run_app

GROUP = "reid_sdk.commands"


def main() -> None:
    run_app(app_for(sys.argv[1:]))


def app_for(arguments: list[str]) -> typer.Typer:
    """Every subcommand is an entry point, and only the one that is called gets imported."""
    app = new_app("Find a person on other cameras.")
    app.callback()(lambda: None)  # so that one loaded command is still a subcommand
    commands = {point.name: point for point in entry_points(group=GROUP)}
    called = [name for name in arguments[:1] if name in commands]
    for name in called or sorted(commands):
        command = commands[name].load()
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app
