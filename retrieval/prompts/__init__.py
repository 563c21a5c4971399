"""Hits as text for a model, and the citations in its answer. Needs no store, so a remote client has it too."""
