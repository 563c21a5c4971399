"""Each system behind the same few calls, with its default settings."""

import os
import uuid
from datetime import UTC, datetime
from itertools import count

from timing import batches

from afterword import Memory

os.environ |= {"ANONYMIZED_TELEMETRY": "False", "MEM0_TELEMETRY": "False", "LANGSMITH_TRACING": "false"}


class Afterword:
    def __init__(self, folder):
        self.memory = Memory.open(folder)
        self.numbers = count()

    def append_many(self, texts):
        for batch in batches(texts):
            self.memory.observe_many({"text": text, "meta": {"lot": next(self.numbers) % 100}} for text in batch)

    def load(self, texts):
        self.append_many(texts)
        self.memory.index()

    def append(self, text):
        self.memory.observe(text)

    def search(self, query, **options):
        return self.memory.recall(query, **options)

    def search_lot(self, query):
        return self.search(query, where={"lot": 7})

    def read_back(self):
        assert self.memory.verify().ok

    def close(self):
        self.memory.close()


class Chroma:
    def __init__(self, folder, embed):
        import chromadb

        self.client = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))
        self.collection = self.client.create_collection("memory", embedding_function=None)
        self.embed = embed
        self.numbers = count()

    def load(self, texts):
        for batch in batches(texts):
            numbers = [next(self.numbers) for _ in batch]
            lots = [{"lot": number % 100} for number in numbers]
            self.collection.add(list(map(str, numbers)), self.embed(batch), lots, batch)

    def append(self, text):
        self.load([text])

    def search(self, query, **options):
        return self.collection.query(self.embed([query]), n_results=10, **options)["ids"][0]

    def search_lot(self, query):
        return self.search(query, where={"lot": 7})

    def close(self):
        self.client.close()


class LangGraph:
    def __init__(self, folder, embed):
        import pysqlite3  # it loads an extension, which not every Python's own sqlite3 can
        from langgraph.store.sqlite import SqliteStore

        self.connection = pysqlite3.connect(folder / "store.db", check_same_thread=False, isolation_level=None)
        index = {"dims": 384, "embed": lambda texts: embed(texts).tolist(), "text_fields": ["text"]}
        self.store = SqliteStore(self.connection, index=index)
        self.store.setup()
        self.numbers = count()

    def load(self, texts):
        from langgraph.store.base import PutOp

        for batch in batches(texts):
            self.store.batch([PutOp(("memory",), str(next(self.numbers)), {"text": text}) for text in batch])

    def append(self, text):
        self.load([text])

    def search(self, query):
        return self.store.search(("memory",), query=query, limit=10)

    def close(self):
        self.connection.close()


class Mem0:
    """With `infer=False`, so that it calls no language model."""

    def __init__(self, folder, embed):
        os.environ["MEM0_DIR"] = str(folder)
        import mem0

        class Embedder:
            def embed(self, text, _action=None):
                return embed([text])[0].tolist()

        never_called = {"provider": "openai", "config": {"api_key": "unused"}}
        vectors = {"path": str(folder / "qdrant"), "embedding_model_dims": 384, "on_disk": True}
        self.memory = mem0.Memory.from_config(
            {
                "llm": never_called,
                "embedder": never_called,
                "vector_store": {"provider": "qdrant", "config": vectors},
            }
        )
        self.memory.embedding_model = Embedder()

    def load(self, texts):
        for batch in batches(texts):
            self.memory.add([{"role": "user", "content": text} for text in batch], user_id="one", infer=False)

    def append(self, text):
        self.load([text])

    def search(self, query):
        return self.memory.search(query, top_k=10, filters={"user_id": "one"})["results"]

    def close(self):
        self.memory.vector_store.client.close()


class EventSourcing:
    """Its recorder and mapper on SQLite, with no aggregate in the way. It has no search."""

    def __init__(self, folder):
        from dataclasses import dataclass

        from eventsourcing.application import Application
        from eventsourcing.domain import DomainEvent

        global Observed  # it finds an event's class by its name

        @dataclass(frozen=True)
        class Observed(DomainEvent):
            text: str
            meta: dict

        settings = {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(folder / "events.db")}
        self.application = Application(env=settings | {"SQLITE_LOCK_TIMEOUT": "60"})
        self.numbers = count()

    def append_many(self, texts):
        for batch in batches(texts):
            self._put((text, {"lot": next(self.numbers) % 100}) for text in batch)

    def append(self, text):
        self._put([(text, {})])

    def _put(self, said):
        self.application.events.put([Observed(uuid.uuid4(), 1, datetime.now(UTC), *one) for one in said])

    def read_back(self):
        start = 1
        while page := self.application.recorder.select_notifications(start, 2000):
            for stored in page:
                self.application.mapper.to_domain_event(stored)
            start = page[-1].id + 1

    def close(self):
        self.application.close()
