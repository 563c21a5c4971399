"""Commands that replay the past, grade a gold set, change the live policy, and choose among procedures."""

from pathlib import Path
from typing import Any

import click

from afterword.cli.options import open_memory, pairs
from afterword.cli.output import json_option, print_fields, print_json, print_line, print_table, progress_bar
from afterword.display import excerpt
from afterword.evaluation.files import read_object, read_rows
from afterword.evaluation.result_cache import load, save
from afterword.evaluation.summary import render
from afterword.ledger.chain import short_id
from afterword.ledger.errors import InvalidInput
from afterword.operations.tuning import LivePolicy
from afterword.workers.tuning.gold import Evaluation, GoldQuery
from afterword.workers.tuning.reports import Faults, Replayed, ReviewReplayed

_MOVES_SHOWN = 5
_RECALLS = 1_000

_offer = click.argument("offer", required=False)
_file = click.option(
    "--file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="JSON with the numbers to change."
)
_set = click.option(
    "--set", "changes", multiple=True, callback=pairs, metavar="NAME=VALUE", help="Such as weights.keywords=2."
)
_reason = click.option("--reason", required=True, help="Why.")


@click.command()
@_offer
@_file
@_set
@click.option("--review", is_flag=True, help="Replay verdicts under the candidate's `review` numbers instead.")
@click.option("--since", metavar="TIME", help="Only recalls from then on.")
@click.option("--limit", default=_RECALLS, show_default=True, help="How many of the latest recalls.")
@json_option
def replay(review: bool, since: Any, limit: int, as_json: bool, **candidate: Any) -> None:
    """Run logged recalls again under a candidate: an OFFER, or numbers to change. Nothing is written.

    With no candidate, it checks that the receipts can be reproduced.
    """
    if review:
        if since or limit != _RECALLS:
            raise InvalidInput("--since and --limit pick recalls, which --review does not read")
        verdicts = open_memory().replay_review(_candidate(**candidate))
        return print_json(verdicts) if as_json else _print_verdicts(verdicts)
    with progress_bar("Replaying") as progress:
        recalls = open_memory().replay(_candidate(**candidate), since=since, limit=limit, progress=progress)
    return print_json(recalls) if as_json else _print_recalls(recalls)


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def policy(context: click.Context, as_json: bool) -> None:
    """Show or change the numbers behind ranking, review and decay."""
    if context.invoked_subcommand is None:
        context.invoke(show, as_json=as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@policy.command()
@click.option("--as-of", metavar="POSITION|TIME", help="The policy that was live then.")
@json_option
def show(as_of: str | None, as_json: bool) -> None:
    """Show the live policy."""
    live = open_memory().policy(as_of=as_of)
    _print_live(live, as_json)
    if not as_json:
        print_fields(live.numbers.model_dump())


@policy.command()
@json_option
def offers(as_json: bool) -> None:
    """List the candidates that nightly tuning has offered."""
    found = open_memory().offers()
    if as_json:
        return print_json(found)
    rows = [
        (short_id(one.id), one.at, one.version, one.difference, one.difference.n, one.gold_sets, one.open)
        for one in found
    ]
    return print_table(("id", "at (UTC)", "version", "gain", "queries", "gold sets", "open"), rows)


@policy.command()
@_offer
@_file
@_set
@_reason
@json_option
def promote(reason: str, as_json: bool, **candidate: Any) -> None:
    """Make a candidate live: an OFFER, or numbers to change."""
    if not any(candidate.values()):
        raise InvalidInput("name an offer, or give --file or --set")
    _print_live(open_memory().promote(_candidate(**candidate), reason=reason), as_json)


@policy.command()
@_reason
@json_option
def undo(reason: str, as_json: bool) -> None:
    """Go back to the policy before the live one, and opt out."""
    _print_live(open_memory().undo_promotion(reason=reason), as_json)


@policy.command("opt-in")
@json_option
def opt_in(as_json: bool) -> None:
    """Let the night promote its own offers in this scope."""
    _print_live(open_memory().opt_in(), as_json)


@policy.command("opt-out")
@json_option
def opt_out(as_json: bool) -> None:
    """Leave promotion to an admin."""
    _print_live(open_memory().opt_in(False), as_json)


@policy.command("gold-sets")
@click.option("--drop", metavar="NAME", help="Stop holding candidates to this one.")
@json_option
def gold_sets(drop: str | None, as_json: bool) -> None:
    """List the gold sets that a candidate must not do worse on. `afterword eval --keep` adds one."""
    kept = open_memory().gold_sets() if drop is None else open_memory().drop_gold_set(drop)
    if as_json:
        return print_json(kept)
    rows = [(short_id(one.id), one.queries, one.name or "(erased)") for one in kept]
    return print_table(("id", "queries", "name"), rows)


def _candidate(offer: str | None, file: Path | None, changes: dict[str, Any] | None) -> Any:
    if offer and (file or changes):
        raise InvalidInput("give an offer or numbers to change, not both")
    numbers = read_object(file) if file else {}
    if isinstance(numbers.get("numbers"), dict):  # as `policy show --json` prints it
        numbers = numbers["numbers"]
    for name, value in (changes or {}).items():
        group, dot, within = name.partition(".")
        if dot and not isinstance(numbers.get(group, {}), dict):
            raise InvalidInput(f"{name}: {group} is given as one value too")
        numbers[group] = {**numbers.get(group, {}), within: value} if dot else value
    return offer or numbers


def _print_live(live: LivePolicy, as_json: bool) -> None:
    if as_json:
        return print_json(live)
    promoter = "the night" if live.automatic else "an admin"
    since = f"Last change: {live.reason}" if live.reason else "It is the default."
    return print_line(f"Policy {live.version} is live, and offers are promoted by {promoter}. {since}")


def _print_recalls(replayed: Replayed) -> None:
    gain = replayed.difference
    print_fields(
        {
            "replayed": replayed.receipts,
            "skipped": replayed.skipped,
            "reproduced": replayed.reproduced,
            "not reproduced": replayed.not_reproduced,
        }
    )
    if replayed.candidate == replayed.live:
        return
    verdict = "better" if gain.is_gain else "worse" if gain.is_loss else "not clearly better or worse"
    verdict = verdict if gain.n else "untested, as no replayed recall has feedback"
    print_line(f"\nCandidate {replayed.candidate} is {verdict}, against the live {replayed.live}.")
    print_fields(
        {
            "recalls changed": replayed.changed,
            "queries with feedback": f"{gain.n}: {gain.wins} wins, {gain.losses} losses, {gain.ties} ties",
            "paired difference": gain,
            "hits never shown": replayed.never_shown,
        }
    )
    if losses := [one for one in replayed.moved[:_MOVES_SHOWN] if one.difference < 0]:
        print_line("")
        rows = [(one.receipt, f"{one.difference:+.2f}", excerpt(one.query)) for one in losses]
        print_table(("worst losses", "by", "query"), rows)
    print_line(f"\n{replayed.caveat}")


def _print_verdicts(replayed: ReviewReplayed) -> None:
    print_line(f"{len(replayed.changes)} of {replayed.records} verdicts would change.")
    if replayed.changes:
        rows = [
            (short_id(one.record), one.sources, one.live, one.candidate, excerpt(one.text))
            for one in replayed.changes
        ]
        print_table(("id", "sources", "live", "candidate", "text"), rows)
    print_line(f"\nOn the held-out outcomes of {replayed.held_out} records:")
    faults = [
        (name.replace("_", " "), getattr(replayed.live, name), getattr(replayed.candidate, name))
        for name in Faults.model_fields
    ]
    print_table(("it", "live", "candidate"), faults)


_FAULTS_SHOWN = 20
_SHARE = click.FloatRange(0, 1)
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("eval")
@click.argument("gold_set", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--html", type=_FILE, help="Write a report here.")
@click.option("--previous", type=_FILE, help="Where the last run is kept.  [default: GOLD_SET.previous.json]")
@click.option("--min-completeness", type=_SHARE, default=0.8, show_default=True)
@click.option("--max-fabrication", type=_SHARE, default=0.0, show_default=True)
@click.option("--min-stability", type=_SHARE, default=1.0, show_default=True)
@click.option("--keep", metavar="NAME", help="Also keep it in the ledger, for nightly tuning to be held to.")
@json_option
def evaluate(
    gold_set: Path, html: Path | None, previous: Path | None, keep: str | None, as_json: bool, **bars: float
) -> None:
    """Grade recall on your queries, each with the records that it should bring. Exits with 1 if a bar is missed."""
    queries, memory = read_rows(gold_set, GoldQuery), open_memory()
    previous = previous or gold_set.with_name(f"{gold_set.name}.previous.json")
    with progress_bar("Asking") as progress:
        result = memory.evaluate(queries, previous=load(previous, Evaluation), progress=progress)
    failures = result.failures(**bars)

    # Otherwise a lost fact would pass by running again.
    if "stability" not in failures:
        save(previous, result.model_dump_json())
    if html:
        save(html, render("gold.html", report=result, failures=failures))
    if keep is not None:
        memory.keep_gold_set(keep, queries)
    if as_json:
        print_json(result)
    else:
        _print_evaluation(result)
    if failures:
        raise click.ClickException("; ".join(f"{measure} {why}" for measure, why in failures.items()))


def _print_evaluation(result: Evaluation) -> None:
    measures = {name: _percent(getattr(result, name)) for name in ("completeness", "fabrication", "stability")}
    print_line(" · ".join(f"{name} {value}" for name, value in measures.items()) + "\n")
    print_table(
        ("queries", "present", "partial", "absent", "fabricating", "stratum"),
        [(one.queries, one.present, one.partial, one.absent, one.fabricating, one.name) for one in result.strata],
    )
    faults = [("lost fact", excerpt(query)) for query in result.lost]
    for one in result.queries:
        query = excerpt(one.query)
        faults += [(miss.stage, f"{query}\n  {excerpt(miss.expected)}: {miss.reason}") for miss in one.misses]
        faults += [("fabrication", f"{query}\n  {excerpt(hit.text)}: {hit.reason}") for hit in one.fabrications[:1]]
    if faults:
        print_line("")
        print_table(("fault", "query"), faults[:_FAULTS_SHOWN])
    if len(faults) > _FAULTS_SHOWN:
        print_line(f"And {len(faults) - _FAULTS_SHOWN} more, which --html and --json list.")


def _percent(share: float | None) -> str:
    return "not measured" if share is None else f"{share:.1%}"


@click.command()
@click.argument("approved", nargs=-1, required=True)
@click.option("--rule", type=click.Choice(["thompson", "ucb1"]), default="thompson", show_default=True)
@click.option("--context", multiple=True, callback=pairs, metavar="NAME=VALUE", help="Learn from outcomes in it.")
@click.option("--objective", metavar="METRIC", help="Learn from rates measured on it, not from helped and harmed.")
@click.option(
    "--direction", type=click.Choice(["up", "down"]), help="Which way it should move, if the procedures do not say."
)
@click.option("--session")
@click.option("--key", help="Makes a retry return the first result.")
@json_option
def choose(approved: tuple[str, ...], objective: str | None, direction: Any, as_json: bool, **options: Any) -> None:
    """Recommend one of the APPROVED procedures. Report its outcome with the choice's id as --source."""
    if direction == "down" and not objective:
        raise InvalidInput("--direction needs an --objective")
    aim: Any = (objective, direction) if objective and direction else objective
    choice = open_memory().choose(approved, objective=aim, **options)
    if as_json:
        return print_json(choice)
    print_line(f"{short_id(choice.id)}  recommends {choice.procedure.short_id}: {excerpt(choice.procedure.text)}\n")
    rows = [
        (short_id(one.procedure), f"{one.probability:.3f}", one.left_out or f"{one.successes} of {one.trials}")
        for one in choice.options
    ]
    return print_table(("procedure", "probability", "so far"), rows)
