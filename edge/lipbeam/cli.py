"""The `lipbeam` command."""

import argparse
from collections.abc import Sequence
from importlib.metadata import version

from lipbeam.command import run
from lipbeam.commands.files import add_file_commands
from lipbeam.commands.live import add_live_commands


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="lipbeam", description="Keep the voice of the person on camera.")
    parser.add_argument("--version", action="version", version=f"lipbeam {version('lipbeam')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    add_file_commands(commands)
    add_live_commands(commands)
    return run(parser, arguments, "`live`")
