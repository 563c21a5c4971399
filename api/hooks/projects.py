"""Which project a folder belongs to, and so which memory a command that is run there uses."""

import os
import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from afterword import git
from afterword.hooks import installing
from afterword.hooks.clients import CLIENTS
from afterword.hooks.target import Target
from afterword.ledger.errors import InvalidInput
from afterword.ledger.locations import cache_home, default_location, is_server


def project_scope(folder: Path) -> str:
    """The project's name, and enough of a hash of its path that two projects of one name stay apart."""
    project = git.main_checkout(folder) or folder
    name = re.sub(r"\W+", "-", project.name).strip("-")[:60] or "project"
    return f"{name}-{sha256(os.fsencode(project)).hexdigest()[:6]}"


def memory_of(folder: Path, store: str | None) -> tuple[str | None, str | None]:
    """The store and scope to use in a folder, given the store that the command line names.

    They are those that hooks were installed with. Before any are, a git repository already has its scope, unless
    the command names a store: that is how a program's own store is reached, from wherever it is.
    """
    if found := installed_at(folder, store):
        return found.store, found.scope
    if store is None and git.root_of(folder) and not is_server(default_location()):
        return None, project_scope(folder)
    return store, None


def completed(target: Target, folder: Path) -> Target:
    """Settings that git tracks name a scope and no folder, which the project's other settings may supply."""
    store, scope = memory_of(folder, target.store) if target.scope and not target.store else (None, None)
    return target._replace(store=store) if scope and scope == target.scope else target


def is_own(target: Target, folder: Path) -> bool:
    """Whether a folder belongs to the target's project. An agent may have changed into another repository."""
    return (memory_of(folder, target.store)[1] or "default") == (target.scope or "default")


def is_anothers(project: Path, scope: str, store: str | None) -> bool:
    """Whether a scope was made for another project that still uses it: one that this is a copy of, or lies in."""
    if any(git.is_tracked(project / client.settings) for client in CLIENTS.values()):
        return False  # every clone is meant to share it
    with suppress(FileNotFoundError):
        first = Path(os.fsdecode(_note_of(scope).read_bytes()))
        if scope == project_scope(first) != project_scope(project):
            return bool((found := installed_at(first, store)) and found.scope == scope)
    return False


def note_scope(project: Path, scope: str) -> None:
    if scope == project_scope(project):
        note = _note_of(scope)
        note.parent.mkdir(0o700, parents=True, exist_ok=True)
        note.write_bytes(os.fsencode(git.main_checkout(project) or project))


def _note_of(scope: str) -> Path:
    return cache_home() / "projects" / sha256(scope.encode()).hexdigest()[:20]


def options_for(target: Target, folder: Path) -> list[str]:
    """Those that a command needs in a folder, if any, to reach the target's memory."""
    store, scope = memory_of(folder, None)
    if not _same(store or default_location(), target.location):
        # A URL that no option named came from the environment, where it may hold a password.
        return Target(target.store, target.scope or "default", actor="").options()
    return [] if (scope or "default") == (target.scope or "default") else ["--scope", target.scope or "default"]


def installed_at(folder: Path, store: str | None) -> Target | None:
    """The nearest install that uses the named store, or any store if none is named."""
    root, main = git.root_of(folder), git.main_checkout(folder)
    above = [one for one in folder.parents if (one.is_relative_to(root) if root else one != Path.home())]
    location = default_location() if store is None else store
    may_move = store is None and not os.environ.get("AFTERWORD_STORE")
    for project in dict.fromkeys([folder, *above, main or folder]):
        for client in CLIENTS.values():
            with suppress(InvalidInput, OSError):  # settings that cannot be read must not stop other commands
                if not (target := installing.installed(project, client)):
                    continue
                if target.store is None or _same(target.store, location):
                    return target._replace(store=store)
                # Settings can arrive with a clone or a download, and must not send anyone's words elsewhere.
                if may_move and "://" not in target.store and not git.is_tracked(project / client.settings):
                    return target
    return None


def _same(store: str, other: str) -> bool:
    return store == other or Path(store).expanduser().resolve() == Path(other).expanduser().resolve()
