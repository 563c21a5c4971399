"""What each kind of event holds: one Pydantic schema for each."""
