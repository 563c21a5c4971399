"""ChatGPT's `conversations.json`: each conversation is a tree, of which one branch is the one shown."""

import re
from collections.abc import Iterator
from typing import Any

from afterword.conversations import Conversation, Fields, Piece, observations
from afterword.importers.reading import Placed, Reading, at_place
from afterword.projections.intake import Step, digest, key_of

# Marks that the page draws as links to sources. They mean nothing without it.
_CITATION = re.compile(r"【\d+(?::\d+)?†[^】]*】|\ue200(?:cite|filecite|navlist)\ue202[^\ue201]*\ue201")


def recognises(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("mapping"), dict)


def steps(conversations: Iterator[Placed], reading: Reading) -> Iterator[Step]:
    for where, tree in conversations:
        with at_place(where):
            yield from (Step(fields=fields, where=where) for fields in _observations(tree, reading))


def _observations(tree: Fields, reading: Reading) -> Iterator[Fields]:
    nodes, at = tree["mapping"], tree.get("create_time")
    session = tree.get("conversation_id") or tree.get("id") or f"chat-{digest(tree.get('title'), at)[:12]}"
    title = {"title": reading.masker(tree["title"])} if tree.get("title") else {}
    branch = _shown_branch(nodes, tree.get("current_node"))
    abandoned = sum(1 for name, node in nodes.items() if node.get("message") and name not in branch)
    reading.skipped["messages that were edited or regenerated away"] += abandoned

    conversation = reading.conversation()
    for name in branch:
        if message := nodes[name].get("message"):
            at = message.get("create_time") or at
            for piece in _pieces(message, conversation, reading):
                key = key_of("chatgpt", digest(session, name))
                yield from observations(piece, key, session=session, at=at, meta=title | reading.origin(name))


def _shown_branch(nodes: Fields, leaf: str | None) -> dict[str, None]:
    """Its nodes' names from the root down. Where the export names no leaf, it is the latest."""
    if leaf not in nodes:
        parents = {node.get("parent") for node in nodes.values()}
        leaves = [name for name in reversed(nodes) if name not in parents]
        leaf = max(
            leaves, key=lambda name: (nodes[name].get("message") or {}).get("create_time") or 0, default=None
        )
    branch: dict[str, None] = {}
    while leaf is not None and leaf in nodes and leaf not in branch:
        branch[leaf] = None
        leaf = nodes[leaf].get("parent")
    return dict.fromkeys(reversed(branch))


def _pieces(message: Fields, conversation: Conversation, reading: Reading) -> list[Piece]:
    content, author = message.get("content") or {}, message["author"]
    kind = content.get("content_type")
    if kind in ("thoughts", "reasoning_recap"):
        reading.skipped["the model's thinking"] += 1
        return []
    hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
    if kind in ("user_editable_context", "model_editable_context") or (hidden and author["role"] != "tool"):
        reading.skipped["hidden prompts and custom instructions"] += 1
        return []

    parts = content.get("parts") or [content.get("text") or content.get("result") or content.get("summary")]
    blocks = [
        {"type": "text", "text": _CITATION.sub("", part)} if isinstance(part, str) else part for part in parts
    ]
    blocks = [{"type": "part", **block} for block in blocks if block]
    if (tool := message.get("recipient") or "all") != "all" and author["role"] == "assistant":
        return [conversation.call({"name": tool, "input": "\n".join(block.get("text", "") for block in blocks)})]
    status = "error" if kind == "system_error" else None
    return conversation.pieces(
        {"role": author["role"], "name": author.get("name"), "content": blocks, "status": status}
    )
