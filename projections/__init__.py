"""The pure fold from events to state, the rules that a command must pass, and the read tables."""
