"""The hooks' failures as the doctor's findings, for the command and for a local desk."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from afterword.hooks import failures
from afterword.operations.diagnosis import Finding

_TOP = 10


def hook_failures() -> Iterator[Finding]:
    """Those of this machine's user, in any scope: a hook that fails may not know which is its own."""
    recent = failures.recent()
    latest = {(one.step, one.scope, one.cause): one.at for one in recent}
    counts = Counter((one.step, one.scope, one.cause) for one in recent)
    for (step, scope, cause), count in counts.most_common(_TOP):
        last = datetime.fromtimestamp(latest[step, scope, cause], UTC)
        yield Finding(
            check="hooks",
            level="warning",
            summary=f"A hook failed in the scope {scope}, at {step}: {cause} ({count}x, last {last:%F %R} UTC)",
            advice=f"This shows for {failures.DAYS} days, or until you delete {failures.log_file()}.",
            numbers={"failures": count},
        )
