"""The auditor's desk: pages rendered on the server, with no script and nothing loaded from elsewhere."""
