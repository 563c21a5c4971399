"""The handling of language that several parts share: terms, sentences, dates, shell commands and equivalence.

Patterns that one part alone needs are beside it, as in `index/manner.py` and `ranking/question.py`. The hook that
runs before each tool call imports `terms`, `vocabulary` and `shell`, so those must stay light.
"""
