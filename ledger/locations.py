"""Where things are kept unless the user says otherwise. Light to import, for the hooks."""

import os
from pathlib import Path

import platformdirs


def default_location() -> str:
    return os.environ.get("AFTERWORD_STORE") or platformdirs.user_data_dir("afterword", appauthor=False)


def cache_home() -> Path:
    return Path(os.environ.get("AFTERWORD_CACHE") or platformdirs.user_cache_dir("afterword", appauthor=False))


def is_server(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))
