"""The store that the command line names."""

import click

from afterword.memory import Memory


def open_memory() -> Memory:
    """Open until the command ends."""
    context = click.get_current_context()
    given = context.find_root().params
    return context.with_resource(Memory.open(given["store"], scope=given["scope"], actor=given["actor"]))
