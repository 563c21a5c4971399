"""What each moment of a session is answered with. An answer comes in parts, the weightiest first.

Most of a hook's time goes on imports, so each moment makes only those that it needs.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.hooks import background, failures, sessions
from afterword.hooks.clients import Moment
from afterword.hooks.events import Answer, Event
from afterword.hooks.target import Target
from afterword.ledger.locations import is_server

if TYPE_CHECKING:
    from afterword.hooks.delivery import Reader

# In tokens, of at most four characters each.
_BRIEFING_BUDGET, _PROMPT_BUDGET, _LEAST_BUDGET = 1_200, 800, 100
_QUERY = 2_000  # characters from each end of a prompt; what lies between is a paste
_LONGEST_ASSENT = 3  # words
_FEWEST_WORDS = 2  # that name something: "ok, go ahead" has none
# What a client sends in the person's name, or adds to their words. Its tags have a dash or an underscore.
_ADDED = r"(?s)<(?!pasted)([a-z]+[-_][\w-]+)\b[^<>]*>.*?</\1>|--- Content from referenced files ---.*"
_NOTIFICATION = r"\s*<(?!pasted|hook_context|ide_|system-reminder)[a-z]+[-_][\w-]+\b[^<>]*>"
_SLASH_COMMAND = r"^/[\w:-]+(?:\s+|$)"  # its name is that of a routine, and no topic

# How to use the tools is said by the MCP server, which cannot know the session.
_SESSION = "Afterword session: {}"
_OWN_COMMAND = "This command can change the user's standing rules, which only they may do."
_CANNOT_ASK = "{} cannot ask on a hook's behalf. Tell the user, who can run it themselves."
_OLD_INSTALL = "Afterword: run `afterword hook install` again, so that subagents start with your rules too."


def answer(moment: Moment, event: Event, target: Target) -> Iterator[Answer]:
    if moment in ("turn", "compact", "end"):
        _have_read(moment, event, target)
    elif moment != "stop":
        from afterword.hooks.delivery import Reader

        reader = Reader(event, target)
        if moment == "start":
            yield from _start(event, target, reader)
        elif moment == "subagent":
            yield _subagent(event, target, reader)
        elif moment == "prompt":
            yield from _prompt(event, target, reader)
        else:
            yield from _call(moment, event, target, reader)
    if moment in ("start", "prompt", "stop") or (moment == "remind" and target.client == "cursor"):
        yield Answer(notice=sessions.take_notices(target))


def _have_read(moment: Moment, event: Event, target: Target) -> None:
    if event.subagent:
        if moment == "compact":  # no start follows, so it is owed every rule at its next step
            sessions.Session(target, event.session).note(f"rules {event.subagent}", (), afresh=True)
        return
    arguments = {"session": event.session, "transcript": event.transcript}
    if moment == "end":
        background.start("end", target, {**arguments, "began": sessions.Session(target, event.session).began})
    else:
        background.start("learn", target, arguments)
    if moment == "compact" and target.client == "cursor":  # which starts no new session afterwards
        sessions.Session(target, event.session).begin(event.transcript)


def _start(event: Event, target: Target, reader: "Reader") -> Iterator[Answer]:
    first_loaded = reader.session.listed("loaded")
    reader.session.begin(event.transcript)
    is_known = reader.loads  # before the sync, which may write a file that the client has already read
    is_outdated = False
    with failures.noted("sync", target):
        told, is_outdated = _sync(event, target)
        yield Answer(notice="\n".join(told))
    # Gemini CLI drops the context of any other start, so there the rules wait for the prompt.
    is_heard = target.client != "gemini" or event.text("source") == "startup"
    try:
        rules = reader.rules()
    except Exception:
        yield reader.give_personal() if is_heard else Answer()
        raise
    loaded = reader.loaded(rules)
    if event.text("source") == "compact":  # a client need not have read the files again
        loaded &= set(first_loaded)
    reader.session.note("loaded", loaded)
    given = Answer()
    if is_heard:
        given = reader.replace_all(rules) if is_outdated else reader.give_all(rules, loaded)
    yield given
    if rules and not target.client and event.text("source") == "startup" and _lacks_subagents(event):
        yield Answer(notice=_OLD_INSTALL)
    yield (named := _within(target, given.context, _SESSION.format(event.session)))

    try:
        if budget := _budget(target, _BRIEFING_BUDGET, taken := f"{given.context}\n{named.context}"):
            from afterword.hooks.recalling import briefing

            found = briefing(target, is_known, session=event.session, budget=budget)
            yield _within(target, taken, found.prompt())
            reader.session.note("recalled", (hit.id for hit in found))
    finally:  # last, so as not to compete with the hook
        background.start("start", target, {"session": event.session})


def _sync(event: Event, target: Target) -> tuple[list[str], bool]:
    """What to tell the person, and whether the file lost a line, which the client may have loaded."""
    from afterword import last_sync
    from afterword.git import root_of
    from afterword.hooks.reminding import rules_in

    folder = Path(event.folder or ".").resolve()
    file = (root_of(folder) or folder) / "AGENTS.md"
    content = file.read_bytes() if file.is_file() else b""
    if b"afterword:rules" not in content:  # then it has no marked part
        return [], False
    if last_sync.still_holds(file, content, (rule.id for rule in rules_in(target))):
        return [], False
    from afterword.hooks.projects import is_own
    from afterword.rule_sync import sync

    if not is_own(target, folder):
        return [], False
    with target.open(for_transcripts=True) as memory:
        told = sync(memory, file.parent)
    gone = set(content.splitlines()) - set(file.read_bytes().splitlines())
    return told, any(line.strip() and b"afterword:rules" not in line for line in gone)


def _lacks_subagents(event: Event) -> bool:
    file = Path(event.folder, ".claude/settings.local.json")
    return file.is_file() and b"SubagentStart" not in file.read_bytes()


def _subagent(event: Event, target: Target, reader: "Reader") -> Answer:
    rules = reader.rules()
    # Claude Code's other kinds of subagent may be set to go without the project's files.
    has_files = target.client == "codex" or event.text("agent_type") == "general-purpose"
    loaded = set(reader.session.listed("loaded")) if has_files else set()
    given = reader.give_all(rules, loaded and loaded & reader.loaded(rules))
    return Answer(given.context)  # the person was told at the start of any that do not fit


def _prompt(event: Event, target: Target, reader: "Reader") -> Iterator[Answer]:
    prompt = event.text("prompt")
    if re.match(_NOTIFICATION, prompt):
        return
    reader.notice_losses()
    reader.end_delegation()
    yield (changes := reader.give_changes(reader.rules()))
    if event.subagent:  # its parent's words
        return
    # Masked before it is cut, since a cut would hide a secret from the mask.
    query = query_of(prompt) and query_of(_masked_if_sent(prompt, target))
    if query and (budget := _budget(target, _PROMPT_BUDGET, changes.context)):
        from afterword.hooks.recalling import volunteer

        skip = reader.session.listed("recalled")
        found = volunteer(target, query, skip, reader.loads, session=event.session, budget=budget)
        yield _within(target, changes.context, found.prompt() if found else "")
        reader.session.note("recalled", (hit.id for hit in found))
    if event.transcript and (query or len(prompt.split()) > _LONGEST_ASSENT):  # else it is read with the next
        file = Path(event.transcript)
        size, heard = file.stat().st_size if file.is_file() else 0, reader.session.began
        arguments = {"session": event.session, "transcript": event.transcript, "size": size, "heard": heard}
        background.start("learn", target, arguments)


def query_of(prompt: str) -> str:
    """Empty if the prompt names nothing to look for."""
    from afterword.retrieval.text.specificity import particulars

    typed = "" if re.match(_NOTIFICATION, prompt) else re.sub(_ADDED, "", prompt).strip()
    typed = re.sub(_SLASH_COMMAND, "", typed)
    query = typed if len(typed) <= 2 * _QUERY else f"{typed[:_QUERY]}\n{typed[-_QUERY:]}"
    named = sum(len(word) > 1 or not word.isascii() for word in particulars(query))  # "1 and b" picks from a list
    return query if named >= _FEWEST_WORDS else ""


def _masked_if_sent(prompt: str, target: Target) -> str:
    """Masking is slow to load, and a prompt is not stored, so only one that leaves the machine needs it."""
    if not (is_server(target.location) or is_server(os.environ.get("AFTERWORD_MODEL", ""))):
        return prompt
    from afterword.masking import mask

    return mask(prompt)[0]


def _call(moment: Moment, event: Event, target: Target, reader: "Reader") -> Iterator[Answer]:
    from afterword.hooks.reminding import check, personal_decision

    if event.fields.get("is_interrupt"):
        return
    action = event.action()
    if event.text("tool_name") == "invoke_agent":  # Gemini CLI has no hook for a subagent's start
        call, block = event.fields["tool_input"], reader.block(reader.rules())[1]
        reader.begin_delegation()
        yield Answer(tool_input=call | {"prompt": f"{block}\n\n{call.get('prompt', '')}"} if block else None)
        return
    if moment != "remind" and "afterword" in action["command"].lower():
        from afterword.hooks.guard import alters_rules

        if alters_rules(action["command"]):
            yield _decided(target, "ask", _OWN_COMMAND)

    reader.notice_losses()
    # A lesson is shown once before a step and once after a failure. A subagent has not seen its parent's.
    shown = f"lessons {bool(action['error'])} {event.subagent}"
    try:
        found = check(target, action, event.session, reader.session.listed(shown), moment, reader.holds())
    except Exception:
        if moment != "remind" and (own := personal_decision(target, action)):
            yield _decided(target, *own)
        raise
    if found.decision:
        yield _decided(target, found.decision, found.reason)
    if moment == "decide":
        return
    yield (changes := reader.give_changes(reader.rules() if found.rules is None else found.rules))
    if (reminder := _within(target, changes.context, found.text)).context:
        yield reminder
        reader.session.note(shown, found.shown)
        reader.session.note(f"recalled {event.subagent}".strip(), found.shown)


def _decided(target: Target, decision: str, reason: str) -> Answer:
    if decision == "ask" and not target.agent.can_ask:
        return Answer(decision="deny", reason=f"{reason} {_CANNOT_ASK.format(target.agent.title)}")
    return Answer(decision=decision, reason=reason)


def _budget(target: Target, most: int, taken: str) -> int:
    """In tokens, or 0 if too little is left to say anything."""
    left = min(most, (target.agent.room - len(taken.encode()) - 2) // 4)
    return left if left >= _LEAST_BUDGET else 0


def _within(target: Target, taken: str, more: str) -> Answer:
    """Past its limit, a client puts the whole of a hook's context in a file, the rules included."""
    return Answer(more if len(f"{taken}\n\n{more}".encode()) <= target.agent.room else "")
