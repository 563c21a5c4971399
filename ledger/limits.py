"""Limits, set well above real use. Past one, a call is refused before anything is written."""

TEXT = 1_000_000  # characters in one text
NAME = 1_000  # characters in a session, source, subject, speaker, key or metric
ITEMS = 10_000  # items in one list of a record, such as its evidence
PAYLOAD = 8_000_000  # bytes in one event's payload, all fields together
META_DEPTH = 32
DIGITS = 4_000  # in one number. Much more could be stored, but not read back from JSON
BATCH = 100_000  # records in one `observe_many`
QUERY = 100_000  # characters in one query
HITS = 1_000  # in one recall
COUNT = 10**12  # trials in one arm of a measurement
POSITION = 2**62
LOCK_SECONDS = 120  # that a write waits for others
SCOPES = 100  # in one `recall_across`
