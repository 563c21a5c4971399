"""Finding out whether memory helps: the same tasks with it and without, and reports that can be shared."""
