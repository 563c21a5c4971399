"""Commands that run a server or a worker, and that manage keys and tables."""

from datetime import datetime
from functools import partial
from typing import get_args

import click

from afterword.cli.options import open_memory
from afterword.cli.output import json_option, print_json, print_line, print_table
from afterword.keys import Key, Role
from afterword.ledger.store import Store
from afterword.memory import scope_behind
from afterword.migrations import bring_up_to_date
from afterword.server import Settings

_NO_KEY = """Nothing is served without an API key, and this store has none yet. With the same store, run
  afterword keys create my-agent --scope default
and send the key that it prints as `Authorization: Bearer KEY`. There is no need to restart."""


@click.command(context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", envvar="AFTERWORD_HOST", show_envvar=True)
@click.option("--port", default=8765, type=click.IntRange(0, 65535), envvar="AFTERWORD_PORT", show_envvar=True)
@click.option(
    "--rate-limit",
    default=Settings.rate_limit,
    envvar="AFTERWORD_RATE_LIMIT",
    show_envvar=True,
    help="Requests for each key.",
)
@click.option(
    "--max-body",
    default=Settings.max_body,
    type=click.IntRange(min=1),
    envvar="AFTERWORD_MAX_BODY",
    show_envvar=True,
    help="Bytes in one request.",
)
@click.option(
    "--processes",
    default=1,
    type=click.IntRange(1, 256),
    envvar="AFTERWORD_PROCESSES",
    show_envvar=True,
    help="Up to one for each core. Each keeps its own indexes.",
)
def serve(host: str, port: int, rate_limit: str, max_body: int, processes: int) -> None:
    """Serve every scope of the store over HTTP, to holders of API keys."""
    from afterword.server import running

    memory = open_memory()
    if all(key.revoked_at for key in memory.keys.list()):
        click.echo(_NO_KEY, err=True)
    running.serve(memory, Settings(rate_limit, max_body), host, port, processes)


@click.command()
@click.option("--grant", metavar="ROLE", help="Give this PostgreSQL role just what a server or a worker needs.")
def migrate(grant: str | None) -> None:
    """Make or upgrade the store's tables. Opening a store does so too, if its database role may."""
    from afterword.migrations import HEAD
    from afterword.migrations.privileges import grant_least

    store = scope_behind(open_memory()).store
    if grant is not None:
        grant_least(store.ledger, grant)
    click.echo(f"The store at {store.ledger.name} has format {HEAD}.")


@click.command()
@click.option("--broker", required=True, envvar="AFTERWORD_BROKER", show_envvar=True, help="A redis:// URL.")
@click.option("--beat", is_flag=True, help="Keep the schedule too. One worker must; more than one is harmless.")
@click.option(
    "--at",
    type=click.DateTime(["%H:%M"]),
    default="03:00",
    show_default=True,
    metavar="HH:MM",
    envvar="AFTERWORD_NIGHT_AT",
    show_envvar=True,
    help="When the night begins, in UTC.",
)
@click.option(
    "--catch-up",
    type=click.IntRange(1, 86_400),
    default=60,
    show_default=True,
    metavar="SECONDS",
    envvar="AFTERWORD_CATCH_UP",
    show_envvar=True,
    help="How often the schedule looks for scopes that have not had their night.",
)
@click.option("--concurrency", type=click.IntRange(1, 256), default=2, show_default=True, help="Scopes at once.")
def worker(broker: str, beat: bool, at: datetime, catch_up: int, concurrency: int) -> None:
    """Run the night's jobs for every scope of the store, on Celery and Redis."""
    from afterword.workers.celery_app import create_app, run_worker

    location = scope_behind(open_memory()).store.location  # a bad store fails here, and not in each task
    app = create_app(partial(Store, location, bring_up_to_date), broker, at=at.time(), catch_up=catch_up)
    raise click.exceptions.Exit(run_worker(app, beat=beat, concurrency=concurrency))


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
