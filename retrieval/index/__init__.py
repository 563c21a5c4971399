"""What a process holds in memory to search one scope: a cache of the ledger and of stored vectors."""
