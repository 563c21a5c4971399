"""The HTTP face: a route for each verb, behind a guard that asks for an API key."""
