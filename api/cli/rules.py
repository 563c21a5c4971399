"""`afterword rules`: what a person has told the agent to do, in this project and in all of theirs."""

from pathlib import Path
from typing import Any

import click

from afterword.cli.options import open_memory, text_argument
from afterword.cli.output import json_option, print_json, print_line
from afterword.display import count
from afterword.git import root_of
from afterword.ledger.chain import short_id
from afterword.ledger.errors import InvalidInput, NotFound
from afterword.ledger.locations import PERSONAL, personal_location
from afterword.memory import Memory
from afterword.operations.rules import Rule
from afterword.projections.records import Record
from afterword.retrieval.reminders.rules import own_words
from afterword.retrieval.text.imperatives import same_order
from afterword.rule_file import NAME
from afterword.rule_sync import sync, sync_file

_ABOUT_YOU = "about you: `edit --personal` takes it to all your projects"

_rule = click.argument("rule")
_reason = click.option("--reason", help="Why.")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def rules(context: click.Context, as_json: bool) -> None:
    """List the standing rules, which reach the agent in every session, or change them."""
    if context.invoked_subcommand is None:
        context.invoke(list_, as_json=as_json)


@rules.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the rules in force and the suggested ones, with who said each and how it has fared."""
    memory, *personal = _places()
    shared, own = memory.rules(), [rule for place in personal for rule in place.rules()]
    suggested = memory.records(kind="interpretation", status="suggested")
    waiting = [record for record in suggested if record.suggested_as == "rule"]
    if as_json:
        return print_json({"rules": shared, "personal": own, "suggested": waiting})
    if not (shared or own or waiting):
        return print_line(f'The scope {memory.scope} has no rules. `afterword rules add "..."` makes one.')
    sections: dict[str, list[tuple[Record, str, list[str]]]] = {
        f"Rules of {memory.scope}": [(rule, rule.line[2:], _history(rule)) for rule in shared],
        "Your own, in every project": [(rule, rule.line[2:], _history(rule)) for rule in own],
        "Suggested: `afterword rules accept ID`, or `dismiss`": [
            (record, " ".join(record.text.split()), _grounds(memory, record)) for record in waiting
        ],
    }
    width = max(len(record.short_id) for record in (*shared, *own, *waiting))
    for number, title in enumerate(title for title in sections if sections[title]):
        click.secho("\n" * bool(number) + title, bold=True)
        for record, text, notes in sections[title]:
            print_line(f"{record.short_id:>{width}}  {text}\n{'':{width}}  {'; '.join(notes)}")
    return None


@rules.command()
@click.argument("text")
@click.option("--personal", is_flag=True, help="Yours alone, in every project. It is never shared.")
def add(text: str, personal: bool) -> None:
    """Make TEXT a rule. A TEXT of - is read from standard input."""
    memory, text = _personal() if personal else open_memory(), (text_argument(text) or "").strip()
    if same := [rule for rule in memory.rules() if same_order(rule.text, text)]:
        return _report("Already a rule", same[0])
    return _report("Added", memory.interpret(text, pinned=True))


@rules.command()
@_rule
@click.argument("text", required=False)
@click.option("--personal/--shared", default=None, help="Move it to your own rules, or to this project's.")
@_reason
def edit(rule: str, text: str | None, personal: bool | None, reason: str | None) -> None:
    """Give RULE, or a suggestion, new words. The old ones stay in its history."""
    if text is None and personal is None:
        raise InvalidInput("give the new text, --personal or --shared")
    memory, record = _find(rule)
    # An imported rule's trigger is all the headings above it, which its line leaves out.
    is_imported = any(one.file for one in memory.rules() if one.id == record.id)
    as_shown: dict[str, Any] = {"trigger": record.meta.get("topic")} if is_imported else {}
    if text is not None:
        record = memory.revise(record, text_argument(text), **as_shown, reason=reason or "A person edited it.")
    if personal is not None and personal != (memory.scope == PERSONAL):
        return _report("Moved", _move(record, memory, _personal() if personal else open_memory()))
    if personal is False and record.meta.keys() & {"personal", "origin"}:
        meta = {name: value for name, value in record.meta.items() if name != "personal"} | {"shared": True}
        return _report(
            "Shared", memory.revise(record, meta=meta, **as_shown, reason=reason or "A person shared it.")
        )
    _report("Unchanged" if text is None else "Edited", record)
    return _say_what_it_stops(memory, record)  # new words do not change that


@rules.command()
@_rule
@_reason
def retire(rule: str, reason: str | None) -> None:
    """End RULE. It stays in the ledger, and reaches no agent."""
    memory, record = _find(rule)
    _report("Retired", memory.withdraw(record, reason=reason or "A person retired it."))


@rules.command()
@click.argument("suggestions", nargs=-1, required=True)
def accept(suggestions: tuple[str, ...]) -> None:
    """Make SUGGESTIONS rules."""
    for memory, record in [_find(one) for one in suggestions]:
        _report("Accepted", memory.accept(record, pinned=True))


@rules.command()
@click.argument("suggestions", nargs=-1, required=True)
@_reason
def dismiss(suggestions: tuple[str, ...], reason: str | None) -> None:
    """Turn SUGGESTIONS down. They are not suggested again."""
    for memory, record in [_find(one) for one in suggestions]:
        _report("Dismissed", memory.dismiss(record, reason=reason))


@rules.command()
@_rule
@click.option("--deny/--ask", help="Refuse a matching call, or ask you first.  [default: ask]")
@click.option("--command", "commands", multiple=True, help="Such as 'git push --force'. Repeatable.")
@click.option("--file", "files", multiple=True, help="Such as migrations/ or '*.lock'. Repeatable.")
def bind(rule: str, deny: bool, commands: tuple[str, ...], files: tuple[str, ...]) -> None:
    """Stop the calls that break RULE before they run: by default, those that its own words forbid."""
    memory, record = _find(rule)
    _report("Bound", memory.bind(record, "deny" if deny else "ask", commands=commands, files=files))
    _say_what_it_stops(memory, record)


@rules.command()
@_rule
def unbind(rule: str) -> None:
    """Stop enforcing RULE. It stays a rule."""
    memory, record = _find(rule)
    _report("Not binding", memory.unbind(record))


@rules.command("sync")
def sync_() -> None:
    """Bring the rules and a marked part of AGENTS.md into step. The first time, it adds that part."""
    memory = open_memory()
    if memory.scope == PERSONAL:
        raise InvalidInput("personal rules are never written to a project's file")
    for line in sync_file(memory, _project(), start=True):
        print_line(line)
    print_line(f"{NAME} is in step with the rules of {memory.scope}.")


@rules.result_callback()
def _keep_the_file_in_step(_result: None, as_json: bool) -> None:
    if click.get_current_context().invoked_subcommand in ("add", "edit", "retire", "accept"):
        sync_the_projects_file()


@click.command("capture")
@click.option("--session", help="Read only this session. Default: all.")
@click.option("--command", help="Run this agent's command as the model: claude, codex, gemini or cursor-agent.")
@json_option
def capture_(session: str | None, command: str | None, as_json: bool) -> None:
    """Pin or suggest the rules in the user's turns that no language model has read yet."""
    from afterword.capture import capture

    done = capture(open_memory(), session, command=command)
    if as_json:
        print_json(done)
    else:
        found = {
            "Pinned": done.pinned,
            "Suggested": done.suggested,
            "Said again": done.restated,
            "Replaced": done.replaced,
        }
        lines = [f"{fate} {one.short_id}: {one.text}" for fate, records in found.items() for one in records]
        for line in lines or ["No new rule was found."]:
            print_line(line)
    if done.pinned:
        sync_the_projects_file(take=not as_json)
    if done.error:
        raise click.ClickException(f"{done.error}. The turns that are left will be read next time.")


def sync_the_projects_file(*, take: bool = True) -> None:
    given = click.get_current_context().find_root().params
    told = sync(open_memory(), _project(), take=take, if_its_own=bool(given["store"] or given["scope"]))
    for line in told if take else ():
        print_line(line)


def _project() -> Path:
    return root_of(Path.cwd()) or Path.cwd()


def _personal() -> Memory:
    context = click.get_current_context()
    actor = context.find_root().params["actor"]
    return context.with_resource(Memory.open(personal_location(), scope=PERSONAL, actor=actor))


def _places() -> list[Memory]:
    """The scope in hand, and the person's own rules if they have a store. Looking does not make one."""
    memory = open_memory()
    has_own = memory.scope != PERSONAL and (Path(personal_location()).expanduser() / "ledger.db").exists()
    return [memory, _personal()] if has_own else [memory]


def _find(reference: str) -> tuple[Memory, Record]:
    for memory in _places():
        try:
            record = memory.get(reference)
        except NotFound:
            continue
        if not (record.pinned or record.suggested_as):
            raise InvalidInput(f"the {record.kind} {record.short_id} is no rule; `afterword pin` makes it one")
        return memory, record
    raise NotFound(f"no rule has the id {reference!r:.90}; `afterword rules` lists them")


def _move(record: Record, source: Memory, target: Memory) -> Record:
    """Only the words and the binding go, since nothing may cross a scope."""
    rule = next((one for one in source.rules() if one.id == record.id), None)
    if rule is None and record.status != "suggested":
        raise InvalidInput(f"{record.short_id} is not in force")
    moved = target.interpret(
        own_words(rule.line) if rule else record.text, pinned=True, valid_until=record.valid_until
    )
    if rule and rule.binding:
        target.bind(moved, rule.binding.decision, commands=rule.binding.commands, files=rule.binding.files)
    source.withdraw(record, reason="A person moved it.")
    return moved


def _report(done: str, record: Record) -> None:
    done = "Suggested, for an admin to accept" if record.status == "suggested" and done != "Edited" else done
    print_line(f"{done}: {record.short_id}  {' '.join(record.text.split())}")


def _say_what_it_stops(memory: Memory, record: Record) -> None:
    for bound in (one for one in memory.rules() if one.id == record.id and one.binding):
        print_line(f"It {_enforcement(bound)}.")


def _history(rule: Rule) -> list[str]:
    # Every transcript calls its person "user". On a team's server, the key's name tells them apart.
    via = f" via {rule.actor}" if rule.said_by == "user" != rule.actor else ""
    origin = f"from {Path(rule.file).name}" if rule.file else f"said by {rule.said_by}{via}"
    counts = {"said again": rule.restated, "broken": rule.broken}
    return [
        f"{origin}, {rule.at:%Y-%m-%d}",
        *(f"{what} {count(times, 'time')}" for what, times in counts.items()),
        *([f"until {rule.valid_until:%Y-%m-%d}"] if rule.valid_until else []),
        *([f"binding: {_enforcement(rule)}"] if rule.binding else []),
        *([_ABOUT_YOU] if rule.meta.get("personal") else []),
    ]


def _enforcement(rule: Rule) -> str:
    assert rule.binding
    calls = [*(f"`{one}`" for one in rule.binding.commands), *(f"changes to {one}" for one in rule.binding.files)]
    return f"{'denies' if rule.binding.decision == 'deny' else 'asks before'} {', '.join(calls)}"


def _grounds(memory: Memory, suggestion: Record) -> list[str]:
    quote = suggestion.details.get("quote")
    return [
        f"suggested by {suggestion.actor}, {suggestion.at:%Y-%m-%d}",
        *([f'on the words "{" ".join(quote.split())}"'] if quote else []),
        *([_ABOUT_YOU] if suggestion.meta.get("personal") else []),
        *(f'in place of {short_id(one)} "{memory.get(one).text}"' for one in suggestion.replaces),
    ]
