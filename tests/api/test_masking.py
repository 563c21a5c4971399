import subprocess
import sys

import pytest

from afterword import InvalidInput
from afterword.ledger.private import MASK
from afterword.masking import Masker, mask

RANDOM = "q7Zp3Lm9Xv2Rt8Bn4Kc6Wd1Hs5Jf0Gy3Ua7Ee9Oi2Tt4Mm6Nn8Bb1Vv3Cc5Xx7Zz9"
KEY_BODY = f"{RANDOM}\n{RANDOM[::-1]}"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("DB_PASSWORD={}", "fake-otter-123"),
        ("export POSTGRES_PASSWORD={} && run", "mysecretpassword"),
        ("PGPASSWORD={} psql", "p@ss;w(0rd)"),
        ('DB_PASSWORD="{}"', "two fake words"),
        ("\x1b[31mDB_PASSWORD\x1b[m={}", "fake-otter-123"),
        ("db:\n  password: {}\n  port: 5432", "swordfish"),
        ('{{"client_secret": "{}", "id": 3}}', "fake-otter"),
        ('{{\\"password\\": \\"{}\\"}}', "fake-otter"),
        ("Server=db;User=sa;Pwd={};Encrypt=true", "fakeOtter1"),
        ("GET /v1?api_key={}&page=2", "abc123def"),
        ("AWS_SECRET_ACCESS_KEY={}", RANDOM[:40]),
        ("SESSION_SECRET={} next", RANDOM * 9),
        ("STRIPE_KEY={}", "sk_live_" + RANDOM[:40]),
        ("postgresql://app:{}@db/main", "fake!otter"),
        ("redis://:{}@cache:6379", "fake-otter"),
        ("Authorization: Bearer {}", RANDOM),
        ("mysql --password {} main", "fake-otter-123"),
        ("mysqldump -u root -p{} main", "fake-otter-123"),
        ("/usr/bin/mysql -u root -p'{}' main", "two fake words"),
        ('sh -c "mysql -p\\"{}\\" main"', "fake-otter-123"),
        ("sshpass -p '{}' ssh db", "fake-otter-123"),
        ("curl -s -u dana:{} https://example.com", "fake-otter-123"),
        ("<password>{}</password>", "two fake words"),
        ("curl -H 'Cookie: {}' https://example.com", f"theme=dark; sid={RANDOM}"),
        ('{{"password": "{}", "id": 3}}', 'fake\\"otter'),
        ('{{\\"password\\": \\"{}\\", \\"id\\": 3}}', 'fake\\\\\\"otter'),
        ('{{"password": "{}", "id": "3"}}', "fake-otter\\\\"),
        ("- **API key:** `{}`", RANDOM[:24]),
        ("The access token for the staging box is {}.", RANDOM[:24]),
        ("My password is {}, I think", "otter42"),
        ("I changed the admin password to {} today", "Ot!ter"),
        ('the passphrase is "{}"', "two fake words"),
        ("| password | {} |", "fake-otter-123"),
        ("| Host | Password |\n|---|---|\n| db01a | `{}` |", "fake-otter-123"),
        ("- name: DB_PASSWORD\n  value: {}", "fake-otter-123"),
        ('<add key="ApiKey" value="{}"/>', RANDOM[:24]),
        ("<name>db.password</name><value>{}</value>", "fake-otter-123"),
        ("define('DB_PASSWORD', '{}');", "fake-otter-123"),
        ("Secret key:\n  {}", RANDOM[:24]),
        ("Authorization: {}", RANDOM[:24]),
        ('user.setPassword("{}");', "fake-otter-123"),
        ("MAPS_KEY={}", RANDOM[:24]),
        ("Ocp-Apim-Subscription-Key: {}", RANDOM[:24]),
        ('{{"auth": "{}"}}', RANDOM[:24]),
        ("requirepass {}", "fake-otter-123"),
        ("machine example.com\n  login dana\n  password {}", "swordfish"),
        ("CREATE USER dana IDENTIFIED BY '{}';", "swordfish"),
        ("ALTER ROLE dana WITH PASSWORD '{}';", "swordfish"),
        ("podman login -u dana -p {} example.com", "swordfish"),
        ("redis-cli -h cache -a '{}' ping", "two fake words"),
        ("deploy --client-secret {} --yes", RANDOM[:24]),
        ("https://example.com/a?sv=2&sig={}&b=1", RANDOM[:24] + "%3D"),
        ("https://example.com/token/{}/renew", RANDOM[:24]),
        ("git clone https://{}@example.com/a.git", RANDOM[:24]),
        ("Charge {}, please", "4111 1111 1111 1111"),
        ("Charge {} 12/31", "5555-5555-5555-4444"),
        ("Charge {}.", "378282246310005"),
        ("Charge {}.", "3782 822463 10005"),
        ("dana,{},12/31", "4111111111111111"),
        ('{{"card_id": "{}"}}', "6011111111111117"),
        ("CVV: {}", "737"),
        ("Book it. {} Thanks.", "<private>Locker\n<private>12</private> 34</PRIVATE>"),
        ("the key is {}.", "AKIA" + "Q7ZP3LM9XV2RT8BN"),
        ("use {} here", "ghp_" + RANDOM[:36]),
        ("use {} here", "sk-ant-" + RANDOM),
        ("use {} here", "xoxb-" + "1234-5678-" + RANDOM[:24]),
        ("use {} here", "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0." + RANDOM[:43]),
        ("-----BEGIN RSA PRIVATE KEY-----{}-----END RSA PRIVATE KEY-----", f"\n{KEY_BODY}\nAB==\n"),
        ("-----BEGIN PRIVATE KEY-----{}\n(cut off)", f"\n{KEY_BODY}"),
    ],
)
def test_a_secret_is_masked_once_and_the_words_round_it_stay(template, secret):
    assert mask(template.format(secret)) == (template.format(MASK), 1)
    assert mask(template.format(MASK)) == (template.format(MASK), 0)


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "sha256:" + "ab12" * 16,
        "id 1a75e827-7eca-45ea-8c5c-cfd43299f061, call toolu_0116Hyi5v8ut7Ffb7d8qV1Sc",
        f'"integrity": "sha512-{RANDOM}{RANDOM[:22]}=="',
        "PWD=/home/dev max_tokens=4096 cache_key=users-12",
        '"next_page_token": "CiAKGjBpNDd2Nmp2"',
        "def login(password: str, token: TokenInterfaceType = None):",
        "password = request.form['password']\nconnect(password=password, token=self.token)",
        "DB_PASSWORD=${DB_PASSWORD} API_KEY=<your key> SECRET=$OTHER",
        "mysql -u root -p main && mkdir -pv logs && docker run -u 1000:1000 -p8080:80 app",
        "docker run --name mysql -p3306:3306 mysql",
        "docker run --name mysql -p127.0.0.1:3306:3306 app",
        "find /var/lib/mysql -name '*.ibd' -print",
        "curl -s example.com && docker run -u 1000:1000 app",
        'curl -d "at=$(date -u +%H:%M:%S)" example.com',
        "It supports Bearer authentication/authorization.",
        "gcc main.c -lmysqlclient -pthread",
        "Use `mysql -u root -p` to log in (or mysql -p), as in mysql -p. Or mysql -p; echo done",
        '{"command": "mysql -u root -p", "then": "mysql -p\\nEnter password"}',
        'curl -u "dana:$PASSWORD" https://example.com, <password>${env.DB}</password>, a cookie: with milk',
        "order number 4111111111111111, #5555555555554444, user_id=378282246310005",
        "4111 1111 1111 1112 at 1700000000000004, ratio 0.4111111111111111, blk_4111111111111111",
        "The password is required, the token is base64-encoded, and the secret is in config/prod2.yml.",
        "Reset the password to continue. Password hashing uses argon2id, see password RFC-8018.",
        "docker login -u dana --password-stdin && docker run -p 8080:80 app && redis-cli -a $PASSWORD",
        "https://example.com/?key=HADOOP-18001 and GPG_KEY=A035C8C19219BA821ECEA86B64E628F8",
        "Fix auth 9fceb02d0ae598e95dc970b7, then docker run --name mongo -p 27017:27017 mongo",
        "#include <private/api.h>, and a log that says user=<private>",
        "--- PASS: TestLogin_2 (0.01s)",
        "The secret: always test first. Send a bearer authentication header.",
        "SyntaxError: Unexpected token: identifier",
        "https://example.com:8080/a@b and task-management-for-everyone-in-the-team",
    ],
)
def test_hashes_ids_code_and_prose_are_left_alone(text):
    assert mask(text) == (text, 0)


def test_in_nested_data_a_fields_name_marks_its_value_as_secret():
    masker = Masker()
    masked = masker({"user": "dana", "auth": [{"password": 'it\'s "fake"', "env": "TOKEN=abc123def456"}]})
    assert masked == {"user": "dana", "auth": [{"password": MASK, "env": f"TOKEN={MASK}"}]}
    assert masker.count == 2
    given = {"password": 482913, "api_key": ["fake-otter-1"], "cookie": "sid=fake", "max_token": 40960000}
    assert masker(given) == {"password": MASK, "api_key": [MASK], "cookie": MASK, "max_token": 40960000}


def test_a_fields_name_tells_a_card_or_a_key_from_an_id():
    given = {"number": "4111111111111111", "order_id": "4111111111111111", "API key": RANDOM}
    assert Masker()(given) == given | {"number": MASK, "API key": MASK}


def test_tool_output_is_masked_and_reported_however_it_is_observed(memory):
    output = {"text": "DB_PASSWORD=fake-otter-123", "speaker": "tool"}
    for record in (
        memory.observe(**output, key="a"),
        memory.observe(**output, key="a"),
        *memory.observe_many([output]),
    ):
        assert (record.text, record.meta) == (f"DB_PASSWORD={MASK}", {"masked": 1})
    assert memory.position == 2


def test_other_appends_are_kept_as_given_and_never_load_the_detector(tmp_path):
    script = (
        "import sys; from afterword import Memory; "
        "record = Memory.open(sys.argv[1]).observe('PASSWORD=fake-1', speaker='user'); "
        "print(record.text, 'detect_secrets' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "PASSWORD=fake-1 False\n"


@pytest.mark.parametrize("verb", ["revise", "correct"])
def test_a_later_version_of_tool_output_is_masked_and_counted_afresh(local, tmp_path, verb):
    def next_version(text, **fields):
        getattr(local, verb)(local.history(first)[-1], text=text, reason="Run again", **fields)
        latest = local.history(first)[-1]
        return latest.text, latest.meta

    first = local.observe("DB_PASSWORD=fake-otter-1", speaker="tool", meta={"tool": "env"})
    two = "DB_PASSWORD={} API_KEY={}"
    assert next_version(two.format(MASK, "fake-otter-2")) == (two.format(MASK, MASK), {"tool": "env", "masked": 2})
    assert next_version("Nothing is set.") == ("Nothing is set.", {"tool": "env"})
    assert not any(b"fake-otter" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert next_version("PASSWORD=fake-1", speaker="user") == ("PASSWORD=fake-1", {"tool": "env"})
    assert next_version("PASSWORD=fake-2", speaker="tool")[0] == f"PASSWORD={MASK}"


def test_learning_from_tool_output_masks_all_that_is_drawn_from_it(local, tmp_path):
    secret = "DB_PASSWORD=fake-otter-1"
    learnt = local.learn(f"Set {secret}", speaker="tool", lessons=[f"Quote {secret}"], steps=[f"Export {secret}"])
    assert learnt.meta == {"masked": 4}
    assert not any(b"fake-otter" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize("scheme", ["Authorization: Bearer", "AUTHORIZATION: BEARER", "authorization: basic"])
@pytest.mark.parametrize("token", ["acme-Fake0tter123456", "Fake0tter123456"])
def test_an_authorization_header_is_masked_in_any_case_and_whatever_its_token_starts_with(scheme, token):
    assert mask(f"{scheme} {token}") == (f"{scheme} {MASK}", 1)
    assert mask(f"{scheme} your-token-goes-here.")[1] == 0


def test_private_text_reaches_no_record_or_receipt_whoever_writes_it(local, tmp_path):
    text = "Book the harbour room before noon. <private>Locker 4471.</private>"
    assert local.observe(text, speaker="user").text == f"Book the harbour room before noon. {MASK}"
    local.revise(local.interpret(text, trigger=text), f"Now: {text}", reason=text)
    local.learn(text, outcome="success", lessons=[text], steps=[text])
    local.recall(text, context={"note": text, text: 1}, where={"note": [text], "other": {"!=": text}})
    local.briefing(subject=text, context={"note": text})
    local.prepare([{"role": "user", "content": text}], session="one", context={"note": text})
    assert not any(b"Locker" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_private_text_reaches_no_response_or_metadata(local):
    text = "Noted. <PRIVATE>Locker 4471.</PRIVATE>"
    lesson = local.interpret("Lock up.", conditions=text, context={"note": text}, meta={"deep": [{"note": text}]})
    local.feedback(lesson, "used", note=text)
    local.challenge(lesson, text)
    local.correct(lesson, reason=text)
    stored = [str(event.payload) for event in local.events()]
    assert all("Noted." in payload and "4471" not in payload for payload in stored)
    assert local.verify().ok


def test_a_tools_output_that_is_nested_too_deeply_is_refused(local):
    deep = 1
    for _ in range(5_000):
        deep = {"a": deep}
    with pytest.raises(InvalidInput, match="nested"):
        local.observe("Done", speaker="tool", meta=deep)


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("トークンは{}です", "ghp_" + "a1B2c3D4e5F6" * 3),
        ("我的密钥是{}，请部署", "sk-ant-api03-abcDEF123456abcDEF123456xyz"),
        ("キー {}を使って明日までにデプロイしてください。", "sk-proj-abcDEF123456abcDEF123456xyz"),
        ("カード番号は{}です。", "4111111111111111"),
        ("카드 번호는 {}입니다", "4111-1111-1111-1111"),
        ("カード番号は {} です", "４１１１ １１１１ １１１１ １１１１"),
        ("رقم بطاقتي {}", "٤" + "١" * 15),
        ("password={}。私はピーナッツアレルギーです。", "hunter22です"),
        ("password: {}。", "swordfish"),
        ("password={}，请尽快修改", "correcthorse"),
        ("postgres://app:{}@db/prod", "Xy7！kq92"),
        ("DB_PASSWORD={}", "Xy7abc！kq92zz81"),
        ('token="{}"', "abc123。def456ghi"),
        ("password は {} です", "hunter22"),
        ("password={}", "秘密、言葉"),
        ('password="{}" です', "ひみつ。ことば"),
        ("postgres://ana:{}@db/shop", "秘密の言葉"),
        ("PINは{}です", "4821"),
        ("my password is {}", "Grüße2024!x"),
        ("echo {} | sudo -S ls", "Fake3SudoPw9"),
        ("echo '{}' | docker login -u ana --password-stdin", "Fake3 Docker9"),
        ("gh secret set DB_PASSWORD --body {}", "Fake8GhPw9"),
    ],
)
def test_a_secret_goes_and_the_words_around_it_stay_in_any_script(around, secret):
    assert mask(around.format(secret)) == (around.format("[masked]"), 1)


def test_a_key_that_was_made_when_more_of_a_sentence_was_masked_is_still_looked_up():
    text, masker = "password=hunter22です。明日は大阪に行きます。", Masker()
    assert (masker(text), masker.went_further) == ("password=[masked]。明日は大阪に行きます。", True)
    assert masker.narrowed()(text) == "password=[masked]"


@pytest.mark.parametrize(
    "text",
    [
        "password 字段已迁移到 users_v2 表",
        "token 相关的修复在提交 3f2a9c1b7d4e 里",
        "password を変更したユーザーは tanaka01 です",
        "忘记password了。iPhone15 上怎么重置？",
        "订单号是4111111111111111",
    ],
)
def test_words_with_no_spaces_stand_between_a_label_and_what_is_not_its_value(text):
    assert mask(text) == (text, 0)
