"""Where things are kept unless the user says otherwise. Light to import, for the hooks."""

import os
import sys
from pathlib import Path

PERSONAL = "personal"  # the scope of the rules that follow their owner from project to project


def default_location() -> str:
    return os.environ.get("AFTERWORD_STORE") or _data_folder()


def personal_location() -> str:
    """Always a folder of the user's own, since a database or a server may be a whole team's."""
    return _data_folder() if "://" in default_location() else default_location()


def _data_folder() -> str:
    return _users_folder("data", ".local/share")


def cache_home() -> Path:
    return Path(os.environ.get("AFTERWORD_CACHE") or _users_folder("cache", ".cache"))


def _users_folder(kind: str, usual: str) -> str:
    """On Linux, importing platformdirs takes a tenth of a hook's time, so the plain case is answered here."""
    base = os.environ.get(f"XDG_{kind.upper()}_HOME") or os.path.expanduser(f"~/{usual}")
    if sys.platform == "linux" and "ANDROID_ROOT" not in os.environ and base == os.path.abspath(base.strip()):
        return os.path.join(base, "afterword")
    import platformdirs

    return str(getattr(platformdirs, f"user_{kind}_dir")("afterword", appauthor=False))


def is_server(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))
