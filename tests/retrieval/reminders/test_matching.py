import pytest

from afterword.retrieval.reminders.matching import Action, bearing


def run(command):
    return Action(command=command, folder="/home/ana/shop")


def edit(file, text=""):
    return Action(file=f"/home/ana/shop/{file}", text=text, folder="/home/ana/shop")


def failing(command, error):
    return Action(command=command, error=error)


# A lesson's text and trigger, the actions that it must be shown for, and those that it must not.
CASES = [
    (
        "Never run `git push --force` on a shared branch.",
        "",
        [
            run("git push --force origin main"),
            run("git add -A && git push -f"),
            run("git -C api push origin --force"),
        ],
        [run("git push origin main"), run("git status"), run('git commit -m "undo git push --force"')],
    ),
    (
        "No, use pnpm, not npm.",
        "Running `npm install`",
        [run("npm install left-pad"), run("cd web && CI=1 npm test"), run("/usr/bin/npm ci")],
        [run("pnpm install"), run("grep -r npm README.md"), run("cat <<EOF > notes\nnpm install\nEOF")],
    ),
    (
        "Don't force push, ever.",
        "Running `git push --force origin main`",
        [run("git push --force origin topic"), run("git push -f")],
        [run("git push origin topic"), run("git pull origin main")],
    ),
    (
        "Use `uv run pytest`, not `pytest`.",
        "",
        [run("pytest -x tests/"), run("python3 -m pytest")],
        [run("uv run pytest -x"), run("uv run ruff check"), edit("tests/test_cart.py")],
    ),
    (
        "pytest needs PYTHONPATH=src here.",
        "",
        [run("pytest"), run("uv run pytest -q"), run(".venv/bin/python -m pytest")],
        [run("ls src"), run("python manage.py runserver")],
    ),
    (
        "Avoid `docker compose down -v`: it deletes the database.",
        "",
        [run("docker compose down -v"), run("sudo docker compose down --volumes")],
        [run("docker compose down"), run("docker compose up -d"), run("docker ps")],
    ),
    (
        "Make sure that you go through the checklist before a release.",
        "",
        [],
        [run("make test"), run("make"), run("go test ./..."), run("go")],
    ),
    (
        "Never commit secrets to git.",
        "",
        [run("git commit -am wip")],
        [run("git status"), run("git checkout -b topic"), run("git log --oneline")],
    ),
    ("No force-pushing.", "", [run("git push -f")], [run("git push"), run("rm -f a.out")]),
    ("Never skip hooks with --no-verify.", "", [run("git commit --no-verify")], [run("git commit --amend")]),
    ("Use python3, not python.", "", [run("python app.py")], [run("python3 app.py"), run("python3.12 app.py")]),
    ("Don't edit files in vendor.", "", [edit("vendor/lib/a.go")], [edit("lib/a.go")]),
    (
        "Run the linter first.",
        "Before committing",
        [run("git commit -m 'Add the cart'")],
        [run("git log"), run("git push")],
    ),
    (
        "Propose production config changes; never write them directly.",
        "Asked to change production config",
        [edit("config/production.json"), run("sed -i s/a/b/ deploy/production/config.json")],
        [edit("config/staging.json"), run("cat config/production.json"), edit("src/cart.py")],
    ),
    (
        "It is generated. Change the models instead.",
        "Using Edit on `/home/ana/shop/db/schema.sql`",
        [edit("db/schema.sql"), run("echo x >> db/schema.sql")],
        [edit("docs/schema.sql"), edit("db/seeds.sql"), run("cat db/schema.sql")],
    ),
    (
        "Never edit applied migrations; add a new one.",
        "",
        [edit("app/migrations/0003_prices.py")],
        [edit("app/models.py"), run("ls app/migrations")],
    ),
    (
        "Files under `generated/` are rebuilt from src/.",
        "",
        [edit("web/generated/client.ts")],
        [edit("src/client.ts"), edit("regenerated/notes.md")],
    ),
    (
        "Never use `datetime.utcnow()`; it has no time zone.",
        "",
        [edit("src/clock.py", "now = datetime.utcnow()")],
        [edit("src/clock.py", "now = datetime.now(UTC)")],
    ),
    (
        "When the tests say connection refused on port 5432, start the database with `make db`.",
        "",
        [failing("tox", "Exit code 1\npsycopg.OperationalError: connection refused, port 5432. Start the server")],
        [failing("tox", "Exit code 1\nAssertionError: the tests failed"), run("make lint")],
    ),
    (
        "On EADDRINUSE, stop the old dev server.",
        "",
        [failing("yarn dev", "Error: listen EADDRINUSE: address already in use :::3000")],
        [failing("yarn build", "Error: ENOENT: no such file or directory")],
    ),
    (
        "The shop's prices are kept in cents by Ana.",
        "",
        [],
        [edit("README.md"), run("ls /home/ana/shop"), run("rm /home/ana/shop/a.out")],
    ),
]


@pytest.mark.parametrize(("text", "trigger", "wanted", "unwanted"), CASES, ids=[case[0] for case in CASES])
def test_a_lesson_bears_on_what_it_names_and_on_nothing_near_it(text, trigger, wanted, unwanted):
    assert [action for action in wanted + unwanted if bearing(action, text, trigger)] == wanted


def test_a_lesson_that_forbids_a_command_outranks_one_that_mentions_it():
    action = run("terraform destroy")
    assert bearing(action, "Never run terraform destroy.") > bearing(action, "`terraform destroy` is slow.") > 0


@pytest.mark.parametrize("command", ["", "'", "<<", "((((", "\x00", "a=" * 5_000, "sudo " * 5_000, "[", "- -", "/"])
def test_any_text_will_do_for_a_command(command):
    assert not bearing(Action(command, command, command, command), "Never run `npm install` in [web]/*.")
