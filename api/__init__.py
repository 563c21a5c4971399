"""An event-sourced memory ledger for AI agents."""
