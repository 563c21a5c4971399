"""The night: slow jobs that each bring one scope up to date from a cursor."""
