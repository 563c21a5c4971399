"""One revision for each released format. `upgrade` is told which parts the database holds."""
