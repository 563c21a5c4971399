"""`keys`: making, listing and revoking API keys."""

from typing import get_args

import click

from afterword.cli.opening import open_memory
from afterword.cli.output import json_option, print_json, print_line, print_table
from afterword.keys import Key, Role


@click.group()
def keys() -> None:
    """Make, list and revoke API keys. This needs the store itself, not a server's URL."""


@keys.command()
@click.argument("actor")
@click.option("--role", type=click.Choice(get_args(Role)), default="agent", show_default=True)
@click.option("--scope", "scopes", multiple=True, help="Where its role applies. Repeat for more.")
@click.option("--read", "reads", multiple=True, metavar="SCOPE", help="A scope that it may only read.")
@click.option("--all-scopes", is_flag=True, help="Every scope, now and later.")
@click.option("--trusted-with-outcomes", is_flag=True, help="For a test harness or the like, not a model.")
@json_option
def create(
    actor: str,
    role: Role,
    scopes: tuple[str, ...],
    reads: tuple[str, ...],
    all_scopes: bool,
    trusted_with_outcomes: bool,
    as_json: bool,
) -> None:
    """Make a key that acts as ACTOR, and print its secret, this once.

    An agent reads and writes. An auditor reads and exports. An admin also erases, rules and changes policy.
    """
    memory = open_memory()
    if not (scopes or reads or all_scopes):
        scopes = (memory.scope,)
    trust = {"trusted_with_outcomes": True} if trusted_with_outcomes else {}
    key = memory.keys.create(actor, role=role, scopes=scopes, reads=reads, all_scopes=all_scopes, **trust)
    if as_json:
        return print_json(key)
    click.echo(f"Made the {role} key {key.id} for {_reach(key)}. It cannot be shown again:", err=True)
    return click.echo(key.secret)


@keys.command("list")
@json_option
def list_keys(as_json: bool) -> None:
    """List the keys, without their secrets."""
    found = open_memory().keys.list()
    if as_json:
        return print_json(found)
    rows = (
        (key.id, key.actor, key.role, _outcomes(key), key.created_at, key.revoked_at, _reach(key)) for key in found
    )
    return print_table(("id", "actor", "role", "outcomes", "made (UTC)", "revoked", "scopes"), rows)


@keys.command()
@click.argument("key_id", metavar="ID")
@json_option
def revoke(key_id: str, as_json: bool) -> None:
    """Refuse a key from its next request on, in every process."""
    key = open_memory().keys.revoke(key_id)
    return print_json(key) if as_json else print_line(f"Revoked {key.id}, the {key.role} key of {key.actor}.")


def _reach(key: Key) -> str:
    return "all scopes" if key.all_scopes else ", ".join([*key.scopes, *(f"{name} (read)" for name in key.reads)])


def _outcomes(key: Key) -> str:
    if key.role == "auditor":
        return ""
    return "trusted" if key.trusted_with_outcomes else "self-reported"
