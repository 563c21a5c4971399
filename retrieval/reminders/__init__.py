"""The lessons that bear on a command or an edit, found with no model, no index and no heavy import.

This runs in a fresh process before each tool call, where a needless warning costs more than a missed one.
"""
