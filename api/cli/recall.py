"""Commands that search, print prompts, explain a search, and list past ones."""

import json
import re
import sys
from collections.abc import Callable
from typing import Any

import click

from afterword.cli.options import as_of_option, given, open_memory, open_scopes, options_of, pairs, text_argument
from afterword.cli.output import json_option, print_fields, print_json, print_line, print_table, progress_bar
from afterword.display import count, excerpt
from afterword.ledger.chain import short_id
from afterword.ledger.errors import InvalidInput
from afterword.operations.listing import ReceiptListing
from afterword.retrieval.results import Explanation, Hit, Recalled

_MISTAKEN = re.compile(r"[^=<>!{]+(=[=<>]|<>)")
_BOUND = re.compile(r"([^=<>!{]+)(<=|>=|!=|<|>)(.*)", re.DOTALL)


def _tests(context: click.Context, option: click.Parameter, items: tuple[str, ...]) -> dict[str, Any] | None:
    """Reads `name=value` and `name>=value`. Two bounds on one name both apply, and two values are a choice."""
    tests: dict[str, Any] = {}
    for item in items:
        if mistaken := _MISTAKEN.match(item):
            raise click.BadParameter(f"write =, !=, <, <=, > or >=, and not {mistaken[1]}")
        bound = _BOUND.fullmatch(item)
        sign, pair = (bound[2], f"{bound[1]}={bound[3]}") if bound else ("=", item)
        for name, value in (pairs(context, option, (pair,)) or {}).items():
            # A shell cannot say whether 4711 is a number or an id.
            is_unsure = sign in ("=", "!=") and isinstance(value, int | float) and not item.lstrip().startswith("{")
            meant = [value, pair.partition("=")[2].strip()] if is_unsure else value
            test = {sign: meant} if bound else meant
            tests[name] = _joined(name, tests[name], test) if name in tests else test
    return tests or None


def _joined(name: str, earlier: Any, test: Any) -> Any:
    if not (isinstance(earlier, dict) or isinstance(test, dict)):
        return [one for some in (earlier, test) for one in (some if isinstance(some, list) else [some])]
    if not (isinstance(earlier, dict) and isinstance(test, dict)) or (earlier.keys() & test.keys()) - {"!="}:
        raise click.BadParameter(f"{name} has two tests that cannot be joined")
    return (
        earlier | test | {sign: _joined(name, earlier[sign], test[sign]) for sign in earlier.keys() & test.keys()}
    )


def _recall_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(
        [
            click.option("-k", "--k", type=int, help="The most hits.  [default: 10]"),
            click.option("--session", help="The session that asks, whose notes are then within reach."),
            click.option("--context", multiple=True, callback=pairs, metavar="NAME=VALUE", help="Repeatable."),
            click.option("--kind", "--kinds", "kinds", multiple=True, help="Only this kind. Repeatable."),
            click.option("--where", multiple=True, callback=_tests, metavar="TEST", help="team=ops, 'size>=20'."),
            click.option("--budget", type=int, help="The most tokens in the prompt."),
            click.option("--dormant", is_flag=True, help="Include records that have faded."),
            click.option("--floor", type=float, help="The similarity that is enough, from 0 to 1."),
            click.option("--at", metavar="TIME", help='The query\'s "now". Its offset says when days begin.'),
            as_of_option,
            json_option,
        ]
    ):
        command = option(command)
    return command


@click.command()
@click.argument("query")
@click.option("--prompt", "as_prompt", is_flag=True, help="Print the block for a model, with whole bundles.")
@_recall_options
def recall(query: str, as_json: bool, as_prompt: bool, **options: Any) -> None:
    """Find the records that bear on QUERY, best first."""
    memory = open_memory()
    if sys.stderr.isatty() and not memory.is_remote:  # a server indexes by itself
        with progress_bar("Indexing") as progress:
            memory.index(progress=progress)
    found = memory.recall(text_argument(query) or "", **given(options))
    if as_json:
        return print_json(found)
    if found.notice:
        click.echo(found.notice, err=True)
    return print_prompt(found) if as_prompt else _print_hits(found)


@click.command()
@click.argument("turn", required=False)
@click.option("--session", required=True, help="The conversation.")
@click.option("--budget", type=int, help="The most tokens in the prompt.  [default: 1500]")
@click.option("--at", metavar="TIME", help="Now, in the user's time zone.")
@click.option("--context", multiple=True, callback=pairs, metavar="NAME=VALUE", help="Repeatable.")
@click.option("--citations", is_flag=True, help="Give each item a tag to cite.")
@json_option
def prepare(turn: str | None, as_json: bool, **options: Any) -> None:
    """Store the user's TURN, and print what a model should know before it replies.

    With no TURN, a JSON list of messages is read from standard input.
    """
    try:
        messages = json.loads(text_argument("-") or "") if turn is None else text_argument(turn)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"standard input is not a JSON list of messages: {error}") from None
    found = open_memory().prepare(messages or [], **given(options))
    return print_json(found) if as_json else print_prompt(found)


@click.command()
@click.argument("subject", required=False)
@click.option("--at", metavar="TIME", help="The time at which it should hold.")
@as_of_option
@json_option
def profile(as_json: bool, **options: Any) -> None:
    """List what the scope's person, or SUBJECT, has said of themselves that still holds, the weightiest first."""
    found = open_memory().profile(**given(options))
    if as_json:
        return print_json(found)
    rows = (
        (
            short_id(one.record),
            one.topic,
            f"{one.at:%Y-%m-%d}",
            one.text if one is head else f"(earlier) {one.text}",
        )
        for head in found
        for one in (head, *head.earlier)
    )
    return print_table(("id", "topic", "date", "text"), rows)


@click.command("recall-across")
@click.argument("query")
@click.argument("scopes", nargs=-1)
@_recall_options
def recall_across(query: str, scopes: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Recall in each of SCOPES separately. The default is every scope that the API key names."""
    by_scope = open_memory().recall_across(text_argument(query) or "", scopes=scopes, **given(options))
    if as_json:
        print_json(by_scope)
        return
    for scope, found in by_scope.items():
        print_line(f"In {scope}:")
        _print_hits(found)


def _print_hits(found: Recalled) -> None:
    rows = ((hit.short_id, hit.kind, hit.status, f"{hit.score:.2f}", _age(hit), _described(hit)) for hit in found)
    print_table(("id", "kind", "status", "score", "age", "text"), rows)
    for hit in found:
        for later in (one for one in hit.bundle.later if one not in found):
            print_line(f"After {hit.short_id} came {later.short_id}, which may change it: {excerpt(later.text)}")
    pending = f"; {count(found.pending, 'record is', 'records are')} not embedded yet" if found.pending else ""
    more = f"; {found.more} more match" if found.more else ""
    left_out = f"; {found.left_out} left out to fit the budget" if found.left_out else ""
    click.echo(f"Receipt {found.receipt}{left_out}{more}{pending}", err=True)


@click.command("why-not")
@click.argument("query")
@click.argument("record")
@_recall_options
def why_not(query: str, record: str, as_json: bool, **options: Any) -> None:
    """Name the stage at which a recall of QUERY drops RECORD, with the numbers."""
    _print_explanation(open_memory().why_not(text_argument(query) or "", record, **given(options)), as_json)


@click.command()
@click.argument("receipt")
@click.argument("record")
@json_option
def explain(receipt: str, record: str, as_json: bool) -> None:
    """Say why the `prepare` or recall with this RECEIPT did or did not show RECORD."""
    _print_explanation(open_memory().explain(receipt, record), as_json)


def _print_explanation(found: Explanation, as_json: bool) -> None:
    if as_json:
        return print_json(found)
    groups = {"numbers": found.numbers, "relevance from": found.parts, "standing": found.factors}
    figures = {title: [f"{name}: {value:.3g}" for name, value in group.items()] for title, group in groups.items()}
    return print_fields({"record": found.record, "stage": found.stage, "reason": found.reason, **figures})


@click.command()
@click.argument("receipt", required=False)
@options_of(ReceiptListing, without=())
@json_option
def receipts(receipt: str | None, as_json: bool, **filters: Any) -> None:
    """List past recalls, oldest first, or show one RECEIPT."""
    if receipt is not None:
        one = open_memory().receipt(receipt)
        shown = [f"{hit.id}  {hit.score:.3f}" for hit in one.shown]
        fields = {"id": one.id, **one.model_dump(exclude_defaults=True), "shown": shown}
        return print_json(one) if as_json else print_fields(fields)
    found = open_memory().receipts(**given(filters))
    if as_json:
        return print_json(found)
    rows = (
        (one.id, one.recorded_at, one.actor, len(one.shown), "(erased)" if one.erased else excerpt(one.query))
        for one in found
    )
    return print_table(("id", "at (UTC)", "actor", "hits", "query"), rows)


@click.command()
@click.option("--days", type=int, help="Have each night delete the receipts that are older.")
@click.option("--forever", is_flag=True, help="Keep them for good, as at first.")
@click.option("--all-scopes", is_flag=True, help="For every scope that there is now.")
@json_option
def retention(days: int | None, forever: bool, all_scopes: bool, as_json: bool) -> None:
    """Show or set how long a scope's receipts are kept."""
    if forever and days is not None:
        raise InvalidInput("give either --days or --forever")
    is_set = forever or days is not None
    kept = {one.scope: one.keep_receipts(days) if is_set else one.retention() for one in open_scopes(all_scopes)}
    if as_json:
        return print_json(kept if all_scopes else next(iter(kept.values())))
    rows = ((name, one.days or "no limit") for name, one in kept.items())
    return print_table(("scope", "days for which receipts are kept"), rows)


@click.command()
@json_option
def index(as_json: bool) -> None:
    """Embed and index what is new. Recall does this by itself; this spares the next one the wait."""
    with progress_bar("Indexing") as progress:
        done = open_memory().index(progress=progress)
    if as_json:
        print_json(done)
    else:
        records, passages = count(done.records, "record is", "records are"), count(done.passages, "passage")
        print_line(f"{records} searchable, as {passages} ({done.model}).")


def _age(hit: Hit) -> str:
    hours = hit.age.total_seconds() / 3600
    return f"{hit.age.days} d" if hit.age.days else f"{hours:.0f} h" if hours >= 1 else f"{hours * 60:.0f} min"


def _described(hit: Hit) -> list[str]:
    lines = [excerpt(hit.text)]
    for cause in hit.disputes:
        instead = f" Instead: {cause.replacement_text}" if cause.replacement_text else ""
        lines.append(f"! {cause.kind} {cause.id}: {excerpt(cause.text + instead)}")
    return [*lines, f"({'; '.join(hit.reasons)})"]


def print_prompt(found: Recalled) -> None:
    """Standard output holds the prompt alone, so that it can be piped."""
    if text := found.prompt():
        print_line(text)
    else:
        click.echo("Nothing fits the budget." if found.left_out else "Nothing found.", err=True)
    click.echo(f"Receipt {found.receipt}", err=True)


@click.command()
@click.option("--session", help="The session that asks.")
@click.option("--subject", help="Leave out what is about any other subject.")
@click.option("--context", multiple=True, callback=pairs, metavar="NAME=VALUE", help="Repeatable.")
@click.option("--budget", type=int, help="The most tokens in the prompt.  [default: 2000]")
@click.option("--rules/--no-rules", default=True, help="Whether the rules come first, or are left out.")
@as_of_option
@json_option
def briefing(as_json: bool, **options: Any) -> None:
    """Print what a new session should know: rules, lessons, preferences, decisions and recent capsules."""
    found = open_memory().briefing(**given(options))
    if as_json:
        print_json(found)
    else:
        print_prompt(found)


@click.command()
@click.argument("receipt")
@json_option
def prompt(receipt: str, as_json: bool) -> None:
    """Print the prompt of a past recall, exactly as it was shown."""
    text = open_memory().prompt(receipt)
    if as_json:
        print_json(text)
    else:
        print_line(text)


@click.command()
@click.argument("receipt")
@click.argument("output", default="-")
@json_option
def cite(receipt: str, output: str, as_json: bool) -> None:
    """Record which records of RECEIPT a model's OUTPUT cites. With no OUTPUT, it is read from standard input."""
    found = open_memory().cite(receipt, text_argument(output) or "")
    if as_json:
        return print_json(found)
    groups = {"cited": found.cited, "not shown": found.not_shown, "invented": found.invented}
    return print_table(("tag", "id"), ((name, one) for name, ids in groups.items() for one in ids))
