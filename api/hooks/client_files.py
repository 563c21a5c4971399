"""A client's own files: the instructions that it loads by itself, and its transcripts of past sessions."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from afterword import git

_CODEX_READS = 32 * 1024  # bytes of a project's instructions
_IMPORT_DEPTH = 4
_READS_AGENTS_MD = (
    2,
    1,
    358,
)  # the first release of Claude Code that was seen to, whatever its settings for traffic
_PROVIDERS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")


def instructions(client: str, folder: Path) -> set[str]:
    """Each item and paragraph that the client is sure to load when it starts there, as `plain` spells them.

    In doubt a file is taken to be unread, since a rule that comes twice does less harm than one that does not come.
    """
    root = git.root_of(folder) or folder
    downwards = [one for one in reversed((folder, *folder.parents)) if one.is_relative_to(root)]
    if client == "codex":
        texts = (_text(one / "AGENTS.override.md") or _text(one / "AGENTS.md") for one in downwards)
        text = "\n\n".join(texts).encode()[:_CODEX_READS].decode(errors="ignore")
    elif client == "cursor":
        text = _text(folder / "AGENTS.md")
    else:
        files = (
            [one / "GEMINI.md" for one in downwards] if client == "gemini" else _claudes_files(folder, downwards)
        )
        text = "\n\n".join(text for file in files for text in _with_imports(file, root))
    items = re.split(r"\n\s*\n|^[ \t]*(?:[-*+]|\d+[.)]) |^#.*", re.sub(r"(?s)<!--.*?-->", "", text), flags=re.M)
    return set(map(plain, items)) - {""}


def plain(text: str) -> str:
    return " ".join(re.sub(r"[`*]", "", text).casefold().split()).rstrip(".")


def _claudes_files(folder: Path, downwards: list[Path]) -> list[Path]:
    personal = _home("CLAUDE_CONFIG_DIR", ".claude") / "CLAUDE.md"
    names = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")
    own = [file for one in (folder, *folder.parents) for name in names if (file := one / name).is_file()]
    release = re.match(r"claude-code_(\d+)-(\d+)-(\d+)", os.environ.get("AI_AGENT", ""))
    is_recent = release and tuple(map(int, release.groups())) >= _READS_AGENTS_MD
    if is_recent and set(own) <= {personal} and not any(map(os.environ.get, _PROVIDERS)):
        return [personal, *(one / "AGENTS.md" for one in downwards)]
    return [personal, *(file for file in own if file.is_relative_to(downwards[0]))]


def _with_imports(file: Path, root: Path, depth: int = _IMPORT_DEPTH) -> Iterator[str]:
    """A line of `@path` brings in another file. One from outside the project needs a consent that we cannot see."""
    yield (text := _text(file))
    for name in set(re.findall(r"(?m)^@(\S+\.md)\s*$", re.sub(r"(?s)```.*?```", "", text))) if depth else ():
        if (imported := (file.parent / name).resolve()).is_relative_to(root) and imported != file:
            yield from _with_imports(imported, root, depth - 1)


def past_sessions(client: str, project: Path) -> list[Path]:
    """The transcripts of sessions that were started in the project or in one of its worktrees."""
    folders = list(dict.fromkeys([project, *git.checkouts(project)]))
    if client == "codex":
        files = _home("CODEX_HOME", ".codex").glob("*sessions/**/rollout-*.jsonl")
        return sorted(file for file in files if _began_in(file, folders))
    slugs = [re.sub(r"[^A-Za-z0-9]", "-", str(folder)) for folder in folders]
    if client == "claude-code":
        # Its folders' names are ambiguous: /srv/shop-old could be /srv/shop/old.
        listed = _home("CLAUDE_CONFIG_DIR", ".claude") / "projects"
        files = (file for slug in slugs for file in listed.glob(f"{slug[:200]}*/*.jsonl"))
        return sorted({file for file in files if _began_in(file, folders)})
    if client == "cursor":
        names = [re.sub("-+", "-", slug).strip("-") for slug in slugs]
        homes = [Path.home() / ".cursor/projects" / name / "agent-transcripts" for name in names]
        return sorted(file for home in homes for file in home.glob("**/*.jsonl"))
    # Gemini CLI once named a project's folder by a hash of its path, and now keeps the path in it.
    hashes = {sha256(os.fsencode(folder)).hexdigest() for folder in folders}
    homes = [
        home
        for home in (_home("GEMINI_CLI_HOME", "") / ".gemini/tmp").glob("*")
        if home.name in hashes or _is_within(_text(home / ".project_root").strip(), folders)
    ]
    return sorted(file for home in homes for file in home.glob("chats/session-*.json*"))


def with_subagents(transcript: Path) -> list[Path]:
    return [transcript, *sorted(transcript.with_suffix("").glob("subagents/**/agent-*.jsonl"))]


def _began_in(transcript: Path, folders: list[Path]) -> bool:
    with suppress(OSError), transcript.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, AttributeError):
                fields = json.loads(line)
                if folder := fields.get("payload", fields).get("cwd"):
                    return _is_within(str(folder), folders)
    return False


def _is_within(folder: str, folders: list[Path]) -> bool:
    """A repository that lies in a project's folder is another project."""
    return any(
        Path(folder).is_relative_to(one) and git.root_of(Path(folder)) == git.root_of(one) for one in folders
    )


def _home(variable: str, name: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / name)


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
    except OSError:
        return ""
