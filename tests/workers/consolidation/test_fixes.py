import pytest

from afterword.ledger.kinds.housekeeping import Decay
from afterword.ledger.kinds.interpretations import Lesson
from afterword.projections.write import commands
from afterword.workers.consolidation.derived import draw, name_for
from afterword.workers.consolidation.fixes import QUOTED_LESSONS
from afterword.workers.night.context import Job, JobContext
from afterword.workers.night.runner import run_night
from tests.support.conversations import call, converse, edited, failed, ran

FIXED = (failed("pytest", "sh: pytest: not found"), ran("uv run pytest"))


def drawn(memory):
    assert run_night(memory._scope, [QUOTED_LESSONS]).ok
    return list(memory.records(kind="lesson"))


@pytest.mark.parametrize(
    ("turns", "text"),
    [
        (
            [failed("pytest", "Exit code 127\nsh: pytest: not found"), ran("ls"), ran("uv run pytest")],
            "`pytest` failed with “sh: pytest: not found”. `uv run pytest` worked.",
        ),
        (
            [failed("git log --short", "fatal: unrecognized argument: --short"), ran("git log -3")],
            "`git log --short` failed with “fatal: unrecognized argument: --short”. `git log -3` worked.",
        ),
        (
            [failed("git push"), ran("git pull && git push")],
            "`git push` failed with “Error: it broke”. `git pull && git push` worked.",
        ),
        (
            [failed("npm ci"), failed("npm ci --force"), ran("npm ci --legacy-peer-deps")],
            "`npm ci` failed with “Error: it broke”. `npm ci --legacy-peer-deps` worked.",
        ),
        (
            [
                failed("make test", "Traceback (most recent call last):\n  x\nKeyError: 'DB'"),
                ran("make db"),
                ran("make test"),
            ],
            "`make test` failed with “KeyError: 'DB'”. It worked after `make db`.",
        ),
    ],
)
def test_a_failed_command_is_quoted_with_its_fix(local, turns, text):
    converse(local, *turns)
    (lesson,) = drawn(local)
    assert lesson.text == text
    assert lesson.trigger == f"Running `{turns[0][0]['meta']['command']}`"


@pytest.mark.parametrize(
    "turns",
    [
        [failed("pytest"), ran("pytest")],
        [failed("pytest"), edited("app.py"), ran("pytest")],
        [failed("pytest"), edited("app.py"), ran("pytest -q")],
        [failed("pytest tests/a.py"), ran("pytest tests/b.py")],
        [failed("pytest"), ran("pytest tests/b.py")],
        [failed("pytest"), ran("pytest -q || true")],
        [failed("mypy src"), ran("ruff src")],
        [failed("ls docs"), ran("ls -a docs")],
        [failed("pytest", "FAILED test_cart.py::test_sum\n1 failed"), ran("git stash"), ran("pytest")],
        [failed("make lint", "cart.go:12:3: unused value"), ran("make fmt"), ran("make lint")],
        [failed("gh run list", "<tool_use_error>Sibling call errored</tool_use_error>"), ran("gh run list -L 5")],
        [failed("make up", "Operation cancelled by user"), ran("sudo make up")],
        [failed("pytest"), call("Read", file="app.py")],
    ],
)
def test_chance_everyday_work_and_other_commands_are_no_fixes(local, turns):
    converse(local, *turns)
    assert drawn(local) == []


def test_a_fix_is_kept_once_whatever_it_was_tried_on(local):
    for number in (7, 12):
        refused = failed(f"gh pr view {number} --wide", "unknown flag: --wide")
        converse(local, refused, ran(f"gh pr view {number}"), session=f"review-{number}")
        missing = failed(f"pytest -q t/a{number}.py", "sh: pytest: not found")
        converse(local, missing, ran(f"uv run pytest -q t/a{number}.py"), session=f"test-{number}")
    assert len(drawn(local)) == 2


def test_a_fix_stored_under_its_whole_command_lines_gets_no_twin(local):
    stored = Lesson(text="As it was.", evidence=[converse(local, *FIXED)[-1].id])
    name = name_for("fix", ["pytest", "uv run pytest"])
    assert run_night(local._scope, [Job("earlier", 1, lambda night: draw(night, name, stored, why="Seen."))]).ok
    assert [lesson.text for lesson in drawn(local)] == [stored.text]


def test_a_callers_key_cannot_pose_as_the_nights(local):
    local.interpret("Test freely.", key=f"{name_for('fix', ['pytest', 'uv run pytest'])}/1")
    converse(local, *FIXED)
    assert len(drawn(local)) == 2


@pytest.mark.parametrize("verb", ["correct", "withdraw"])
def test_what_a_user_took_back_is_not_written_again(local, verb):
    converse(local, *FIXED)
    getattr(local, verb)(drawn(local)[0], reason="No longer so.")
    converse(local, *FIXED, session="tue")
    assert [lesson.status for lesson in drawn(local)] == ["withdrawn"]


FORCED = (failed("git push", "error: failed to push some refs"), ran("git push --force"))


def test_what_a_rule_forbids_is_no_fix(local):
    local.interpret("Never run `git push --force`.", pinned=True)
    converse(local, *FORCED, *FIXED)
    assert [one.trigger for one in drawn(local) if not one.pinned] == ["Running `pytest`"]


@pytest.mark.parametrize("rule", ["Never force push.", "Never force it when you push."])
@pytest.mark.parametrize("flag", ["--force", "-f"])
def test_a_later_rule_retires_the_fix_that_it_forbids(local, flag, rule):
    converse(local, FORCED[0], ran(f"git push {flag}"), *FIXED)
    assert [one.status for one in drawn(local)] == ["provisional", "provisional"]
    local.interpret(rule, pinned=True)
    assert [one.status for one in drawn(local)] == ["withdrawn", "provisional", "provisional"]


@pytest.mark.parametrize("fault", ["npm error 503 Service Unavailable", "error: read ECONNRESET", "HTTP Error 429"])
def test_what_was_done_while_a_server_was_down_is_no_fix(local, fault):
    converse(local, failed("npm ci", fault), ran("npm cache verify"), ran("npm ci"))
    converse(local, failed("npm ci", fault), ran("npm ci --verbose"), session="tue")
    assert drawn(local) == []


@pytest.mark.parametrize(
    ("first", "error", "second", "is_fix"),
    [
        ("./old.sh", "Error: invalid host", "rm ./old.sh", False),
        ("./backup.sh", "Error: missing token", "git add ./backup.sh", False),
        ("./sync.sh", "./sync.sh: Permission denied", "bash ./sync.sh", True),
        ("pytest", "sh: pytest: not found", "python -m pytest", True),
        ("pytest", "sh: pytest: not found", "docker compose exec app pytest", True),
        ("tsc", "sh: tsc: not found", "pnpm tsc", True),
        ("./env.sh", "./env.sh: Permission denied", "source ./env.sh", True),
        ("pytest", "sh: pytest: not found", "pip install pytest", False),
        ("make deploy", "Error: missing token", "make deploy -n", False),
        ("./deploy.sh --env=staging", "Error: the cluster is unreachable", "./deploy.sh --env=production", False),
        ("terraform destroy --target=module.tmp", "Error: Invalid --target", "terraform destroy", False),
        ("git push origin feature", "error: src refspec feature not found", "git push origin main", False),
        ("make deploy-staging", "No rule to make target 'deploy-staging'", "make deploy-prod", False),
        ("./deploy.sh --staging", "Error: staging is unreachable", "./deploy.sh --production", False),
        ("./deploy.sh --env=prod", "invalid option for --env: prod", "./deploy.sh --env=preprod", False),
        ("helm up -n payments-api-dev", "payments-api-dev not found", "helm up -n payments-api-prod", False),
        ("pip install --user six", "Can not perform a '--user' install", "pip install six", True),
        ("npm run biuld", "Missing script: biuld", "npm run build", True),
        ("docker run -it app", "error: the input device is not a TTY", "docker run -i app", True),
        ("pnpm i --frozen-lockfile", "error: the lockfile is outdated", "pnpm i --no-frozen-lockfile", True),
        ("npm run typecheck", "Missing script: typecheck", "npm run type-check", True),
        ("yarn up", "Command up not found. Did you mean start?", "yarn start", True),
        ("uv sync --python=3.8", "error: 3.8 is too old", "uv sync --python=3.12", True),
        ("cargo build --color=never", "error: unknown option --color", "cargo build", True),
    ],
)
def test_a_fix_keeps_the_commands_target(local, first, error, second, is_fix):
    converse(local, failed(first, error), ran(second))
    assert len(drawn(local)) == is_fix


def test_another_remedy_for_the_same_command_is_another_fix(local):
    for number, package in enumerate(["pandas", "boto3", "pandas"]):
        missing = failed("make seed", f"No module named '{package}'")
        converse(local, missing, ran(f"pip install {package}"), ran("make seed"), session=f"day-{number}")
    assert [one.text.split()[-1] for one in drawn(local)] == ["pandas`.", "boto3`."]


@pytest.mark.parametrize("is_archived", [False, True])
def test_a_fix_that_faded_wakes_when_it_is_needed_again(local, is_archived):
    converse(local, *FIXED)
    (lesson,) = drawn(local)
    if is_archived:
        local.rule(lesson, "archive", reason="Old")
    else:
        local._scope.write(lambda tx: commands.respond(tx, JobContext.author, lesson, Decay(reason="Unused")))
    for session in ("tue", "wed"):
        converse(local, *FIXED, session=session)
    assert [one.dormant for one in drawn(local)] == [is_archived]


def test_a_fix_is_kept_once_for_all_the_files_that_it_was_tried_on(local):
    for file in ("tests/test_cart.py", "tests/test_login.py"):
        converse(
            local, failed(f"pytest {file}", "sh: pytest: not found"), ran(f"uv run pytest {file}"), session=file
        )
    (lesson,) = drawn(local)
    assert local.remind(command="pytest tests/test_login.py").shown == (lesson.id,)
