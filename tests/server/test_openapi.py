import inspect
import subprocess
import sys
from pathlib import Path

import pytest

from afterword.server.schemas import argument_names
from afterword.verbs.base import VERBS

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
)


def test_each_kind_is_described_with_its_own_fields(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert "trigger" in schemas["InterpretLessonRequest"]["properties"]
    assert "trigger" not in schemas["InterpretFactRequest"]["properties"]
    assert schemas["InterpretFactRequest"]["required"] == ["text", "kind"]
    assert set(schemas["MeasureRequest"]["required"]) == {"record", "metric", "treated"}
    assert {"cursor", "status"} <= schemas["RecordsRequest"]["properties"].keys()


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
def test_a_verb_names_its_open_fields_and_a_listing_its_cursor(verb):
    kinds = [parameter.kind for parameter in verb.signature.parameters.values()]
    assert (inspect.Parameter.VAR_KEYWORD in kinds) == (verb.fields is not None)
    assert ("after" in argument_names(verb.name)) == (verb.cursor is not None)


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(server, client, tmp_path):
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
        *("--header", f"Authorization: {client.headers['Authorization']}"),
        *("--checks", ",".join(CHECKS)),
        *("--phases", "fuzzing", "--max-examples", "8", "--seed", "2031", "--suppress-health-check", "all"),
    ]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout[-6000:]
    assert client.post("/v1/head").json()["position"] > 0
