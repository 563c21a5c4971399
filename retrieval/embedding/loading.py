"""Finds a model by name, and loads it once for all the scopes of a process."""

import os
import re
import threading
from pathlib import Path

from afterword.ledger.errors import ModelError
from afterword.retrieval.embedding.model import DEFAULT_MODEL, Model

_loaded: dict[str, Model] = {}
_loading = threading.Lock()


def load_model(name: str | None = None) -> Model:
    """`name` is a hub repository, a folder or an endpoint. Default: `$AFTERWORD_MODEL`, else MiniLM."""
    name = name or os.environ.get("AFTERWORD_MODEL") or DEFAULT_MODEL
    with _loading:
        if name not in _loaded:
            _loaded[name] = _load(name)
        return _loaded[name]


def _load(name: str) -> Model:
    if name.startswith(("http://", "https://")):
        from afterword.retrieval.embedding.endpoint import EndpointModel

        return EndpointModel(name)

    from afterword.retrieval.embedding.local import LocalModel, hub_folder

    folder = Path(name).expanduser()
    if folder.is_dir():
        return LocalModel(folder)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise ModelError(f"the embedding model {name!r} is not a folder, a hub name like owner/model or a URL")
    return LocalModel(hub_folder(name), name)
