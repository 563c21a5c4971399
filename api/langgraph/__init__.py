"""Afterword as LangGraph's long-term memory. Needs the `langgraph` extra."""

from afterword.langgraph.store import AfterwordStore

__all__ = ["AfterwordStore"]
