"""Gold sets: queries with the records that they should bring."""
