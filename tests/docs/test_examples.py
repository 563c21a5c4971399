"""Every example in the manual works. A page's blocks run in order, in an empty folder, on the store `./memory`.

- A `python` block is executed, and a block with `title="NAME"` is saved as that file.
- In an `sh` block, `afterword`, `export` and `curl` commands run. `$LESSON` stands for the page's Python variable
  `lesson`, or for its id. Commands that never end, or that another program starts, are only parsed, as is all
  of a block that is marked `parse-only`.
- The addresses of a server and of a language model are replaced by those of a real server and a scripted endpoint.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack

import click
import pytest
from click.testing import CliRunner

from afterword import Memory
from afterword.cli import afterword
from tests.docs.pages import PAGES, ROOT, blocks, name_of
from tests.support.endpoint import scripted_endpoint
from tests.support.serving import Server

SERVER, MODEL = "http://127.0.0.1:8765", "http://localhost:11434/v1"
ENDLESS = {"serve", "desk", "worker", "mcp"}
WITH_EXAMPLES = [page for page in PAGES if any(block.language in ("python", "sh") for block in blocks(page))]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name_of)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("AFTERWORD_STORE", str(tmp_path / "memory"))
    (tmp_path / "memory").mkdir()  # a page may take it that the reader has a store
    variables = {"__name__": "__main__"}
    with ExitStack() as stack:
        stack.callback(lambda: [one.close() for one in variables.values() if isinstance(one, Memory)])
        code = "".join(block.text for block in blocks(page) if block.language in ("python", "sh"))
        server = stack.enter_context(Server(tmp_path / "memory")).url if SERVER in code else SERVER
        model = stack.enter_context(scripted_endpoint()).url if MODEL in code else MODEL

        for block in blocks(page):
            text = block.text.replace(SERVER, server).replace(MODEL, model)
            if block.file:
                (tmp_path / block.file).write_text(text, encoding="utf-8")
            elif block.language == "python":
                exec(compile("\n" * block.line + text, str(page), "exec"), variables)
            elif block.language == "sh":
                for words in commands(text):
                    if block.parse_only or words[0] not in ("afterword", "export", "curl"):
                        parse(words)
                    else:
                        run([expanded(word, variables) for word in words], monkeypatch)


def test_the_examples_type_check(tmp_path):
    pytest.importorskip("mypy")
    for page in WITH_EXAMPLES:
        program = ""
        for block in blocks(page):
            # Each stays on its line, so that an error's line is the page's. test_frameworks.py runs the others.
            if block.language == "python" and not block.parse_only:
                program += "\n" * (block.line - program.count("\n")) + block.text
        if program:
            (tmp_path / (re.sub(r"\W", "_", name_of(page)) + ".py")).write_text(program, encoding="utf-8")
    command = [sys.executable, "-m", "mypy", *tmp_path.glob("*.py")]
    checked = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_every_block_names_a_language_that_is_run_or_is_not_code():
    languages = {block.language for page in PAGES for block in blocks(page)}
    assert languages <= {"python", "sh", "text", "json", "csv", "markdown", "sql", "mermaid"}


@pytest.mark.parametrize(
    "line",
    [
        "afterword recal x",
        "afterword keys create",
        "docker run x afterword serve --prot 1",
        "afterword hook instal",
    ],
)
def test_a_wrong_command_does_not_parse(line):
    with pytest.raises(click.UsageError):
        parse(line.split())


def commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        for command in re.split(r" (?:&&|\|) ", line):
            if words := shlex.split(command, comments=True):
                yield words


def expanded(word, variables):
    def value(match):
        found = os.environ.get(match[1]) or variables[match[1].lower()]
        return str(getattr(found, "id", found))

    return re.sub(r"\$([A-Z_]+)", value, word)


def parse(words):
    """Checks the arguments of the `afterword` among these words, if there is one, and gives its command's name."""
    start = next((at for at, word in enumerate(words) if word.rpartition("/bin/")[2] == "afterword"), None)
    if start is None:
        return None
    command, name, rest, context, names = afterword, "afterword", words[start + 1 :], None, []
    while isinstance(command, click.Group):
        if command.invoke_without_command and all(word.startswith("-") for word in rest):
            break
        context = command.make_context(name, list(rest), parent=context)
        # What is left after the group's own options is the subcommand's name, and then `context.args`.
        rest = rest[len(rest) - len(context.args) - 1 :]
        name, command, rest = command.resolve_command(context, rest)
        names.append(name)
    try:
        command.make_context(name, rest, parent=context)
    except click.BadParameter as error:
        is_readers_file = isinstance(error.param.type, click.Path | click.File)
        if isinstance(error, click.MissingParameter) or not is_readers_file:
            raise
    return names[0]


def run(words, monkeypatch):
    if words[0] == "export":
        for setting in words[1:]:
            monkeypatch.setenv(*setting.split("=", 1))
    elif words[0] == "curl":
        subprocess.run([*words, "--fail", "--silent", "--noproxy", "*"], check=True)
    elif parse(words) not in ENDLESS:
        result = CliRunner().invoke(afterword, words[1:], catch_exceptions=False)
        assert result.exit_code == 0, f"{shlex.join(words)}\n{result.output}"
        print(f"$ {shlex.join(words)}\n{result.output}")
