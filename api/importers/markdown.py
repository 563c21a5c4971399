"""A Markdown file as front matter and sections of blocks, each block still in the words that were written."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from afterword.importers.reading import as_typed
from afterword.ledger.private import private_spans
from afterword.retrieval.text.vocabulary import MONTH

RULE_FILES = ("memory", "agents", "claude", "gemini", "lessons")  # by name these hold lessons, whatever is in them
UNCLEAR_DATES = "dates that are ambiguous or unreadable (write 2031-03-04)"

_DAY = r"\d\d?(?:st|nd|rd|th)?"
_MONTH = rf"{MONTH}\.?"
# Finds them for `parse_time` to read. 2024.3.1 is left out, as it is more often a version.
DATE = re.compile(
    r"(?<!\d)(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d"
    rf"|{_DAY}\.?[ -]{_MONTH},?[ -]\d{{4}}|\b{_MONTH} {_DAY},? \d{{4}})(?!\d)",
    re.IGNORECASE,
)


_FRONT_MATTER = re.compile(r"\A\s*---\n(.*?)\n---(?:\n|\Z)", re.DOTALL)
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])(?:[ \t]+|$)")
_COMMENT = re.compile(r"^<!--.*?-->|(?<= )<!--(?:(?!-->)[^\n`])*-->$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    kind: str  # paragraph, bullet_list, ordered_list, fence, table and so on
    text: str
    line: int
    items: tuple["Block", ...] = ()  # of a list, without their markers
    is_set_off: bool = False  # by a horizontal rule, from the block before it


@dataclass
class Section:
    headings: tuple[str, ...]  # from the outermost to its own
    level: int = 0
    blocks: list[Block] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.blocks)


@dataclass(frozen=True)
class Document:
    front_matter: dict[str, Any]
    sections: list[Section]  # the first holds what comes before any heading

    @property
    def labels(self) -> dict[str, Any]:
        """Its `title` and `tags`, for the `meta` of its records, where a search finds them."""
        title, tags = self.front_matter.get("title"), self.front_matter.get("tags")
        listed = re.split(r"," if "," in tags else r"\s", tags) if isinstance(tags, str) else tags or ()
        names = [name for tag in listed if isinstance(tag, str) and (name := tag.strip(" #[]'\""))]
        found = {"title": title.strip() if isinstance(title, str) else None, "tags": names}
        return {name: value for name, value in found.items() if value}


def parse(text: str, *, keep_private: bool = False) -> Document:
    text = text if keep_private else _without_private_blocks(text)
    text = "\n".join(line.rstrip() for line in as_typed(text).split("\n"))
    front_matter = {}
    if (found := _FRONT_MATTER.match(text)) and (front_matter := _front_matter(found[1])):
        text = "\n" * found[0].count("\n") + text[found.end() :]

    lines, sections = text.split("\n"), [Section(())]
    open_sections: list[Section] = []
    is_set_off = False
    for node in SyntaxTreeNode(MarkdownIt("commonmark").enable("table").disable("inline").parse(text)).children:
        if node.type == "heading" and node.markup == "-" and node.children[0].content.endswith((".", "。")):
            # Markdown takes a sentence with a rule directly under it for a heading. Its writer did not.
            sections[-1].blocks.append(Block("paragraph", node.children[0].content, (node.map or (0, 0))[0] + 1))
        elif node.type == "heading":
            level = int(node.tag[1])
            open_sections = [one for one in open_sections if one.level < level]
            above = open_sections[-1].headings if open_sections else ()
            open_sections.append(Section((*above, node.children[0].content), level))
            sections.append(open_sections[-1])
        elif node.type == "hr":
            is_set_off = True
        else:
            for block in _blocks([node], lines):
                sections[-1].blocks.append(replace(block, is_set_off=is_set_off))
                is_set_off = False
    return Document(front_matter, sections)


def _without_private_blocks(text: str) -> str:
    """Private text that spans lines would be split among blocks, and lose its tags. Line numbers are kept."""
    kept, end = [], 0
    for start, stop in sorted(private_spans(text)):
        if start >= end and (lines := text.count("\n", start, stop)):
            kept += [text[end:start], "\n" * lines]
            end = stop
    return "".join(kept) + text[end:]


def plain(text: str) -> str:
    """Less emphasis, and with links as their words."""
    # Each bracket is passed once, whether or not it opens a link, and none after the last parenthesis can.
    end = text.rfind(")") + 1
    words = re.sub(r"\[([^\]]*+)(\]\([^)]*+\))?", lambda link: link[1] if link[2] else link[0], text[:end])
    return re.sub(r"\*+|(?<!\w)_+|(?<!_)_++(?!\w)|`", "", words + text[end:]).strip()


def _blocks(nodes: list[SyntaxTreeNode], lines: list[str]) -> Iterator[Block]:
    for node in nodes:
        first, end = node.map or (0, 0)
        text = "\n".join(lines[first:end])
        if node.type == "list_item":
            head, _, rest = _MARKER.sub("", text, count=1).partition("\n")
            text = f"{head}\n{textwrap.dedent(rest)}"
        if node.type not in ("fence", "code_block"):
            text = _COMMENT.sub("", text)
        items = tuple(_blocks(node.children, lines)) if node.type.endswith("_list") else ()
        if text.strip():
            yield Block(node.type, text.strip("\n").rstrip(), first + 1, items)


def _front_matter(text: str) -> dict[str, Any]:
    try:
        fields = yaml.load(text, yaml.BaseLoader)  # which leaves every value as text
    except yaml.YAMLError:
        # People write `status: superseded by [ADR 5](...)` and `globs: *.py`, whatever YAML thinks.
        fields = dict(re.findall(r"^([\w-]+): *(.*)$", text, re.MULTILINE))
    return {str(name).lower(): value for name, value in fields.items()} if isinstance(fields, dict) else {}
