"""The command that grades a gold set."""

from pathlib import Path

import click

from afterword.cli.opening import open_memory
from afterword.cli.output import json_option, print_json, print_line, print_table, progress_bar
from afterword.display import excerpt
from afterword.evaluation.files import read_rows
from afterword.evaluation.pages import render
from afterword.evaluation.shelf import load, save
from afterword.workers.gold.queries import GoldQuery
from afterword.workers.gold.results import Evaluation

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
