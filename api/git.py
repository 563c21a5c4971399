"""Checkouts and worktrees. Where they are is read from git's own files, which is quicker than running it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def root_of(folder: Path) -> Path | None:
    """The top of the checkout. A home folder that is kept in git is not a project."""
    root = next((one for one in (folder, *folder.parents) if (one / ".git").exists()), None)
    return None if root == Path.home() else root


def main_checkout(folder: Path) -> Path | None:
    """The same for all of a repository's worktrees."""
    root = root_of(folder)
    if root is None or (common := _common_folder(root)) == _own_folder(root):
        return root
    return common.parent if common.name == ".git" else common


def checkouts(folder: Path) -> list[Path]:
    """The main one, and each worktree."""
    root, main = root_of(folder), main_checkout(folder)
    if not (root and main):
        return []
    links = sorted(_common_folder(root).glob("worktrees/*/gitdir"))
    return [main, *((link.parent / _line(link)).resolve().parent for link in links)]


def is_tracked(file: Path) -> bool:
    from subprocess import run

    if file.exists() and root_of(file.parent):
        with suppress(OSError):  # git is not installed
            command = ["git", "-c", "core.fsmonitor=false", "ls-files", "--", file.name]
            return bool(run(command, cwd=file.parent, capture_output=True, check=False).stdout)
    return False


def past_versions(file: Path, most: int) -> Iterator[bytes]:
    """What was committed on the way to this checkout, the latest first. Nothing if git cannot tell."""
    from io import BytesIO
    from subprocess import SubprocessError, run

    def git(*words: str, given: bytes = b"") -> bytes:
        return run(["git", *words], cwd=file.parent, input=given, capture_output=True, check=True, timeout=5).stdout

    with suppress(OSError, SubprocessError):
        commits = git("rev-list", "--topo-order", f"--max-count={most}", "HEAD", "--", file.name).split()
        wanted = b"".join(b"%s:./%s\n" % (commit, bytes(Path(file.name))) for commit in commits)
        answers = BytesIO(git("cat-file", "--batch", given=wanted))
        for heading in iter(answers.readline, b""):
            if not heading.endswith(b" missing\n"):  # that commit deleted it
                yield answers.read(int(heading.split()[-1]) + 1)


def exclude(file: Path, excluded: bool) -> None:
    """Keeps a file out of commits in this clone alone, or stops doing so."""
    if not (root := root_of(file.parent)):
        return
    listing = _common_folder(root) / "info/exclude"
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", file.relative_to(root).as_posix())
    entry = f"\n# Written by afterword, with this machine's paths.\n/{pattern}\n".encode(errors="surrogateescape")
    before = listing.read_bytes() if listing.exists() else b""
    if (entry in before) != excluded:
        listing.parent.mkdir(exist_ok=True)
        listing.write_bytes(before + entry if excluded else before.replace(entry, b""))


def _own_folder(root: Path) -> Path:
    marker = root / ".git"
    return (root / _line(marker).removeprefix("gitdir: ")).resolve() if marker.is_file() else marker


def _common_folder(root: Path) -> Path:
    own = _own_folder(root)
    return (own / _line(own / "commondir")).resolve() if (own / "commondir").is_file() else own


def _line(file: Path) -> str:
    return file.read_bytes().decode(errors="surrogateescape").strip()
