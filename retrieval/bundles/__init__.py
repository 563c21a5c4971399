"""What comes back with a record: its caveats, its track record, and the records round it."""
