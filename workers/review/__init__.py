"""Review: a record earns its status from independent outcomes, and loses it the same way."""
