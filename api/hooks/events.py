"""What a client sends a hook, and what it takes in reply."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from afterword.git import root_of
from afterword.ledger import limits
from afterword.ledger.errors import InvalidInput


class Answer(NamedTuple):
    context: str = ""  # for the model
    notice: str = ""  # for the person
    decision: str = ""  # "ask" or "deny". Never "allow", which would override the person's own permissions
    reason: str = ""
    tool_input: dict[str, Any] | None = None  # to use in place of the call's own

    @classmethod
    def joined(cls, parts: Sequence["Answer"]) -> "Answer":
        last = {name: value for part in parts for name, value in _filled(**part._asdict()).items()}
        context = "\n".join(part.context for part in parts if part.context)
        notice = "\n".join(part.notice for part in parts if part.notice)
        return cls(**last)._replace(context=context, notice=notice)


class Event:
    """One hook input. Fields that we do not know are ignored, because releases add them."""

    def __init__(self, raw: bytes) -> None:
        try:
            self.fields: dict[str, Any] = json.loads(raw)
        except (ValueError, RecursionError):
            raise InvalidInput("the input is not JSON") from None
        self.name = self.text("hook_event_name")
        self.session = self.text("conversation_id") or self.text("session_id")
        if not (self.name and self.session):
            raise InvalidInput("the input lacks hook_event_name or session_id")
        self.transcript, self.subagent = self.text("transcript_path"), self.text("agent_id")

    def text(self, name: str) -> str:
        return _text(self.fields, name)

    @property
    def folder(self) -> str:
        roots = self.fields.get("workspace_roots")
        return self.text("cwd") or (str(roots[0]) if roots and isinstance(roots, list) else "")

    def action(self) -> dict[str, str]:
        """A tool call, as the arguments of `remind`."""
        given = self.fields if self.name == "beforeShellExecution" else self.fields.get("tool_input")
        if not isinstance(given, dict):
            raise InvalidInput("the input lacks tool_input")
        edits = [given, *(given.get("edits") or ())]
        written = [_text(edit, name) for edit in edits for name in ("content", "new_string", "new_source")]
        action = {
            "command": _text(given, "command"),
            "file": _text(given, "file_path") or _text(given, "notebook_path"),
            "text": "\n".join(filter(None, written)),
            "error": self._error(),
            "folder": str(Path(self.folder, below)) if (below := _text(given, "dir_path")) else self.folder,
            "project": str(root_of(Path(self.folder)) or self.folder) if self.folder else "",
        }
        if self.text("tool_name") == "apply_patch":
            action |= _patched(action["command"])
        elif "apply_patch" in (command := action["command"]):
            action |= _patched_in_a_shell(command)
        return {name: text[: limits.TEXT] for name, text in action.items()}

    def _error(self) -> str:
        response = self.fields.get("tool_response")
        if isinstance(response, dict):  # Gemini CLI's, which names a command's status only if it failed
            output = _text(response, "llmContent")
            return _text(response.get("error"), "message") or (output if "\nExit Code: " in output else "")
        return self.text("error") or self.text("error_message")

    def reply(self, answer: Answer, client: str | None) -> str:
        """In the client's own form. Empty if there is nothing to say."""
        if client == "cursor":
            # Only a decision's message is shown to the person, so a notice goes by way of the model.
            relayed = (
                answer.notice and f"Tell the user this, in these words:\n{_without_suggestions(answer.notice)}"
            )
            context = f"{answer.context}\n{relayed}".strip()
            said = {"user_message": answer.reason, "agent_message": answer.reason}
            return json.dumps(_filled(additional_context=context, permission=answer.decision, **said))
        reply = _filled(systemMessage=answer.notice)
        specific = _filled(additionalContext=answer.context, tool_input=answer.tool_input)
        if answer.decision and client == "gemini":
            reply |= {"decision": answer.decision, "reason": answer.reason}
        elif answer.decision:
            specific |= {"permissionDecision": answer.decision, "permissionDecisionReason": answer.reason}
        if specific:
            reply["hookSpecificOutput"] = {"hookEventName": self.name, **specific}
        return json.dumps(reply) if reply else ""


def _without_suggestions(notice: str) -> str:
    """Their words must reach no model until a person accepts them."""
    rest, count = re.subn(r"(?m)^.* rules accept \d+-.*\n?", "", notice)
    return (
        f"{rest.strip()}\nAfterword has suggestions: {count}. See `afterword review-queue`.".strip()
        if count
        else notice
    )


def _files_in(patch: str) -> list[str]:
    return re.findall(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$", patch, re.MULTILINE)


def _patched(patch: str) -> dict[str, str]:
    """One patch of Codex's may change many files. They are matched as those of a command that writes to them."""
    from shlex import join

    files = _files_in(patch)
    added = "\n".join(line[1:] for line in patch.splitlines() if line.startswith("+"))
    return {"command": join(["tee", *files[1:]]) if files[1:] else "", "file": "".join(files[:1]), "text": added}


def _patched_in_a_shell(command: str) -> dict[str, str]:
    """The files are named where the program stands, so that a `cd` before it counts, and none after."""
    from shlex import join, quote

    from afterword.retrieval.text.shell import inner_steps, steps

    outer = steps(command)
    if not any(step.program == "apply_patch" for step in (*outer, *inner_steps(outer))):
        return {}
    files = _files_in(command)
    # The program may stand within quotes, so names that need their own go at the end.
    plain = " ".join(["tee", *(name for name in files if quote(name) == name)])
    others = join(["tee", *(name for name in files if quote(name) != name)])
    written = re.sub(r"(?<!c )(['\"])apply_patch\1|\bapply_patch(?![\w.-])", lambda _: plain, command)
    return {"command": f"{written}\n{others}", "text": _patched(command)["text"]}


def _filled(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _text(fields: object, name: str) -> str:
    value = fields.get(name) if isinstance(fields, dict) else None
    # JavaScript strings may hold half a surrogate pair.
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""
