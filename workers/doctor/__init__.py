"""Checks on how a memory is being used. They write nothing, and load no model."""
