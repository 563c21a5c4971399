"""The operations of `Memory`, each defined once. The CLI, HTTP and MCP only carry them."""
