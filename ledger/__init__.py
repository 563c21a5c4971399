"""Events, their hash chain, and the append-only store that keeps them."""
