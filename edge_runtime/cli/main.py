"""The `edge-runtime` command. A subcommand's module is loaded only when it is called."""

import importlib
import logging
import os
import sys
from itertools import pairwise
from typing import Any

import click

from edge_runtime.errors import EdgeRuntimeError, UsageError

# Name: module, and the line in --help. The command is the module's attribute of the same name.
_COMMANDS = {
    "demo": ("demo", "Show the whole system on this machine"),
    "run": ("run", "Run the daemon"),
    "learn": ("learn", "Teach a folder of class folders, or images under a label"),
    "classify": ("classify", "Classify files or folders"),
    "evaluate": ("evaluate", "Measure accuracy, confusions and rejections"),
    "status": ("status", "Show the memory, model, camera and peers"),
    "class": ("classes", "Set the PLC's number and verdict for a class"),
    "recipe": ("recipe", "List, change, copy and run recipes"),
    "place": ("place", "List and change a recipe's places"),
    "records": ("records", "List taught examples"),
    "undo": ("records", "Revoke taught examples"),
    "relabel": ("records", "Give taught examples another label"),
    "consolidate": ("records", "Shrink classes to their most telling examples"),
    "checkpoint": ("checkpoint", "Save, pin and roll back to states of the memory"),
    "backup": ("backup", "Copy the box to a folder or URL"),
    "restore": ("backup", "Restore a backup, or merge its records"),
    "verify": ("verify", "Check the store for damage"),
    "acknowledge": ("status", "Accept a loss, so that the line runs again"),
    "trace": ("trace", "Look up and export past results"),
    "report": ("report", "Sum up a shift: yield, defects and trends"),
    "counters": ("report", "Show or reset the part counters"),
    "recall": ("trace", "List the parts that passed under examples since undone"),
    "history": ("trace", "Show who changed recipes, pins and users"),
    "user": ("user", "Manage the users of OPC UA and the page"),
    "plc": ("plc", "Commission and secure the PLC interface"),
    "fleet": ("fleet", "Share what is taught between boxes"),
    "model": ("model", "Compare, export and describe the models"),
    "doctor": ("doctor", "Check the box, and say how to fix it"),
    "install": ("install", "Install or upgrade the service"),
    "bundle": ("install", "Make an installer for a box with no internet"),
}


def _refuse_repeats(ctx: click.Context, command: click.Command, args: list[str]) -> None:
    """Of an option that is given twice, click would silently keep the last value."""
    if isinstance(command, click.Group) and args and (inner := command.get_command(ctx, args[0])):
        _refuse_repeats(ctx, inner, args[1:])
        return
    words = [word for arg in args for word in (arg.split("=", 1) if arg[:2] == "--" else [arg])]
    for option in command.params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            values = {value for name, value in pairwise(words) if name in option.opts}
            if len(values) > 1:
                advice = "; for several regions, use `place set`" * (option.name == "region")
                raise UsageError(
                    f"{option.opts[0]} is given more than once, but takes one value{advice}"
                )


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        members = vars(importlib.import_module(f"edge_runtime.cli.{_COMMANDS[cmd_name][0]}"))
        command: click.Command = members.get(f"{cmd_name}_") or members[cmd_name]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            _refuse_repeats(ctx, command, rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EdgeRuntimeError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, UsageError) else 1)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="edge-runtime")
def edge_runtime() -> None:
    """A factory vision sensor that is taught at the line."""
    logging.basicConfig(format="%(message)s")


def main() -> None:
    # Work is spread over cores an image at a time; the libraries' own pools would fight for them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    edge_runtime(prog_name="edge-runtime")
