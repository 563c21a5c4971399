import random

import pytest

from afterword.retrieval.text.shell import acting_part, inner_steps, only_reads, steps


@pytest.mark.parametrize(
    ("command", "programs", "reads"),
    [
        ("ls -a && rm -rf build", "ls rm", False),
        ("ls;rm x\nmake &", "ls rm make", False),
        ("cat log | grep x | wc -l", "cat grep wc", True),
        ("ls | xargs rm", "ls rm", False),
        ("(cd web && (ls))", "cd ls", True),
        ("(cd web; make)", "cd make", False),
        ("echo $(rm x) `make`", "echo rm make", False),
        ('echo "it\'s $(rm x)"', "echo rm", False),
        ("echo '$(rm x)' $((1 + 2))", "echo", True),
        ("diff <(ls) <(make)", "diff ls make", False),
        ("LANG=C A='b c' ls", "ls", True),
        ("env CI=1 timeout 5s /usr/bin/python3.12 -m pytest", "python3 pytest", False),
        ("sudo -u ana ls", "sudo ls", True),
        ("sudo rm x", "sudo rm", False),
        ("npm run test", "npm test", False),
        ("bash -lc 'ls && pwd'", "bash ls pwd", True),
        ("sh -c 'ls; rm x'", "sh ls rm", False),
        ("grep 'a && rm x' \"b > c\" ';' \\; d", "grep", True),
        ("'rm' x; \\rm y", "rm rm", False),
        ("ls # and rm x; make", "ls", True),
        ("ls \\\n  -l", "ls", True),
        ("ls 2>&1 >/dev/null", "ls", True),
        ("echo x>>notes", "echo", False),
        ("(ls) > notes", "ls >", False),
        ("cat <<'END'\nrm x\nEND\npwd", "cat pwd", True),
        ("cat <<< word\nrm x", "cat rm", False),
        ("if [ -f x ]; then cat x; fi", "[ cat", True),
        ("for f in *; do rm $f; done", "for rm", False),
        ("git -C api status", "git", True),
        ("git push", "git", False),
        ("sed -n 1p x", "sed", True),
        ("sed -ni.bak 1p x", "sed", False),
        ("sort -o x x", "sort", False),
        ("find . -delete", "find", False),
        ("find . -exec rm {} \\;", "find rm", False),
        ("find . -exec grep x {} +", "find grep", True),
        ("echo it's; rm x", "echo rm", False),
    ],
)
def test_the_programs_that_a_command_runs_and_whether_they_only_read(command, programs, reads):
    found = steps(command)
    assert [step.program for step in (*found, *inner_steps(found))] == programs.split()
    assert only_reads(command) == reads


@pytest.mark.parametrize(
    ("command", "part"),
    [
        ("ls && rm -r 'a b'; git status", "rm -r 'a b'"),
        ("cd web && make && ls && make test | tail", "make && ls && make test"),
        ("pwd; find . -name '*.o' | xargs rm", "find . -name '*.o' | xargs rm"),
        ("ls && CI=1 sudo make", "CI=1 sudo make"),
        ("ls; echo $(ls; rm x)", "echo $(ls; rm x)"),
    ],
)
def test_the_acting_part_leaves_out_the_looking_around(command, part):
    assert acting_part(command) == part


@pytest.mark.parametrize(
    "command", ["ls", "if ls; then rm x; fi", "ls; cat <<E > x\nhi\nE", "(ls; make) && (rm x; ls)", "(ls) > x"]
)
def test_a_command_with_no_part_that_stands_alone_is_kept_whole(command):
    assert acting_part(command) == command


def test_any_text_will_do():
    chance = random.Random(1)
    pieces = [*"'\"`\\()<>|&;#\n =", "$(", "<<", "rm", "ls", "sudo ", "sh -c ", "find -exec "]
    texts = ["".join(chance.choices(pieces, k=12)) for _ in range(2_000)]
    for text in (*texts, *(piece * 1_200 for piece in pieces)):
        assert acting_part(text) in text
        assert not only_reads(f"rm -r out\n{text}")
