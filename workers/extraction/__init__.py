"""Asking a language model for interpretations, and keeping only those that its quotes bear out."""
