"""The Model Context Protocol: a few of the verbs, as tools for a model."""
