"""One short session through the language model that the environment names, with each proposal's fate.

AFTERWORD_LLM_URL=http://127.0.0.1:8080/v1 AFTERWORD_LLM_MODEL=smollm2 python benchmarks/extraction.py
"""

import tempfile

from afterword import Memory
from afterword.workers.extraction import jobs
from afterword.workers.extraction.gate import examine

SESSION = (
    ("user", "We'll store the orders in Postgres rather than MongoDB, because we need transactions."),
    ("assistant", "Understood. We could also cache the catalogue in Redis."),
    ("user", "Not now. The gateway timeout is 30 seconds. I prefer small pull requests."),
)


def examine_aloud(proposal, passages):
    found = examine(proposal, passages)
    print(f"{found if isinstance(found, str) else 'passed'}: {proposal.model_dump_json(exclude_none=True)}")
    return found


def main():
    jobs.examine = examine_aloud  # a rejected proposal's text is stored nowhere
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder) as memory:
        memory.observe_many({"speaker": speaker, "text": text, "session": "one"} for speaker, text in SESSION)
        memory.close_session("one")
        report = memory.consolidate().jobs[0]
        if report.job != "extraction":
            raise SystemExit("Set AFTERWORD_LLM_URL and AFTERWORD_LLM_MODEL.")
        print(report.method, *report.notes, report.error or "")


if __name__ == "__main__":
    main()
