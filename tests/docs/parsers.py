"""Reading a command line with the product's own parsers, without running it."""

from importlib import import_module

import typer

from reid_sdk.cli import app_for
from reid_sdk.cli.run import new_app


def parse(words):
    """The options of `reid …`, or of `python -m …` for training or an exporter."""
    if words[:3] == ["python", "-m", "training"]:
        words = ["reid", "train", *words[3:]]
    if words[0] == "reid":
        arguments = words[1:]
        command = typer.main.get_command(app_for(arguments))
        while hasattr(command, "commands"):
            command, arguments = command.commands[arguments[0]], arguments[1:]
    else:
        app, arguments = new_app(), words[3:]
        app.command()(import_module(words[2]).command)
        command = typer.main.get_command(app)
    return command.make_context(words[0], list(arguments)).params


def commands_and_options():
    """Each subcommand of `reid`, with every spelling of each of its options."""

    def options(command):
        for own in getattr(command, "commands", {}).values():
            yield from options(own)
        named = (one for one in command.params if one.param_type_name == "option")
        yield from ({*one.opts, *one.secondary_opts} for one in named)

    group = typer.main.get_command(app_for([]))
    return {name: list(options(command)) for name, command in group.commands.items()}
