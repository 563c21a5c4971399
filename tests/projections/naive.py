"""The rules of status, written for plainness alone: tallies are recounted, and cascades run until they rest."""

from dataclasses import dataclass, field


@dataclass(eq=False)
class Node:
    id: str
    kind: str
    source: str | None = None
    evidence: list = field(default_factory=list)
    earlier: list = field(default_factory=list)
    reworded: bool = False
    target: "Node | None" = None
    signal: str | None = None
    wrong: bool = False
    retired: bool = False
    erased: bool = False
    disputed: bool = False
    replacement: "Node | None" = None
    verdict: str | None = None
    verdict_used: list = field(default_factory=list)
    judged_at: int = 0
    cleared_at: int = 0  # when a ruling last ended its disputes, or those of a version that it revises

    def sources(self):
        return {self.source}.union(*(node.sources() for node in self.evidence + self.earlier)) - {None}

    def claim(self):
        return self.earlier[0].claim() if self.reworded else self

    def is_left(self):
        return self.replacement.is_left() if self.replacement else not (self.wrong or self.erased)


class Naive:
    def __init__(self):
        self.nodes = []

    def add(self, node):
        if node.reworded:
            (same,) = node.earlier
            node.disputed, node.verdict, node.verdict_used = same.disputed, same.verdict, same.verdict_used
            node.judged_at = same.judged_at
        elif node.evidence:
            node.disputed = any(e.wrong or e.erased or e.disputed or e.verdict == "disputed" for e in node.evidence)
            if node.disputed and node.cleared_at:
                judged_since = [e for e in node.evidence if e.judged_at > node.cleared_at]
                node.disputed = node.earlier[0].disputed or any(e.verdict == "disputed" for e in judged_since)
        else:
            node.disputed = any(one.disputed for one in node.earlier)
        self.nodes.append(node)
        return node

    def superseded(self, node):
        return any(node in other.earlier for other in self.nodes)

    def wordings(self, node):
        return [other for other in self.nodes if other.claim() is node.claim()]

    def status(self, node):
        applies = {
            "erased": node.erased,
            "withdrawn": node.wrong or node.retired,
            "superseded": self.superseded(node),
            "disputed": node.disputed,
            node.verdict: node.verdict,
            "provisional": node.kind == "lesson",
            "recorded": True,
        }
        return next(status for status, holds in applies.items() if holds)

    def outcomes(self, node):
        return [
            report
            for report in self.nodes
            if report.signal in ("helped", "harmed")
            and report.target.claim() is node.claim()
            and not report.wrong
            and not (report.erased and report.signal == "helped")
            and report.source not in node.sources()
        ]

    def tally(self, node):
        harmed = {report.source for report in self.outcomes(node) if report.signal == "harmed"}
        return len({report.source for report in self.outcomes(node)} - harmed), len(harmed)

    def correct(self, target, replacement=None):
        touched = set(self.wordings(target))
        for node in touched:
            node.wrong, node.replacement = True, replacement
        self.void_verdicts(target)
        self.settle(touched, may_withdraw=True)

    def erase(self, targets):
        for node in targets:
            node.erased = True
            if node.signal == "helped":
                self.void_verdicts(node)
        self.settle(set(targets), may_withdraw=False)

    def void_verdicts(self, report):
        for node in self.nodes:
            if node.verdict == "supported" and report in node.verdict_used:
                node.verdict = None

    def settle(self, touched, may_withdraw):
        def is_touched(node):
            return node in touched or (
                may_withdraw and node.replacement and is_touched(node.replacement) and not node.is_left()
            )

        while True:
            before = len(touched), sum(node.wrong for node in self.nodes)
            for node in self.nodes:
                footing = self.outcomes(node) or any(one.is_left() for one in node.evidence)
                lost_outcome = node.disputed and any(
                    one.target and one.target.claim() is node.claim() and one.signal != "used" for one in touched
                )
                reached = any(map(is_touched, node.evidence))
                if node.wrong or not node.evidence:
                    continue
                if may_withdraw and not footing and (reached or lost_outcome):
                    for wording in self.wordings(node):
                        wording.wrong = True
                        touched.add(wording)
                elif reached:
                    node.disputed = True
                    touched.add(node)
            if before == (len(touched), sum(node.wrong for node in self.nodes)):
                return
