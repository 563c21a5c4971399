"""Bringing in files and folders as they are."""

from afterword.importers.report import ImportFailed, ImportReport
from afterword.importers.run import import_paths

__all__ = ["ImportFailed", "ImportReport", "import_paths"]
