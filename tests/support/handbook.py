"""A small store whose queries have known answers, for tests of replay and tuning."""

from itertools import product

SERVICES = ("billing", "search", "login", "export", "email", "upload", "checkout", "calendar", "payroll", "chat")
ASPECTS = {
    "Who owns the {} service?": "The {} service is owned by the platform team.",
    "Where are the {} service's logs?": "Logs of the {} service are kept in the central archive.",
    "When is the {} service deployed?": "The {} service is deployed on Tuesday mornings.",
    "Which database does the {} service use?": "The {} service uses a PostgreSQL database.",
    "How is the {} service backed up?": "The {} service is backed up to tape every night.",
    "What language is the {} service written in?": "The {} service is written in the Go language.",
    "How much does the {} service cost?": "Running the {} service costs 900 euros a month.",
}


def fill(memory, services=SERVICES):
    """Gives each query with the record that answers it."""
    pairs = list(product(ASPECTS.items(), services))
    records = memory.observe_many({"text": text.format(service)} for (_, text), service in pairs)
    return [(query.format(service), record) for ((query, _), service), record in zip(pairs, records, strict=True)]


def backwards(memory):
    """The change of policy that puts the best match last."""
    return {"weights": dict.fromkeys(memory.policy().numbers.weights, 0) | {"meaning": -0.2, "keywords": -0.2}}


def use(memory, cases, signal="used"):
    """Reports on each query's answer, after a recall wide enough to show it under any weights."""
    for query, record in cases:
        memory.feedback(record, signal, receipt=memory.recall(query, k=100).receipt)
