"""An owner and an auditor at the desk, in a real browser."""

import re
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from afterword.ledger.envelope import Draw
from afterword.projections.write.transaction import Author
from afterword.retrieval import draws
from afterword.workers.night.runner import run_night
from tests.api.desk.conftest import HOSTILE
from tests.support.serving import Command, Server

LIKINGS = """chess rowing jazz ferns trains pottery owls cricket algebra sushi glaciers opera denim bees maps
poker yoga comets lavender welding haiku tennis fossils origami cider castles surfing violins cacti radios tango
puzzles marathons silk volcanoes archery noodles ballet tractors whales coins camping latin mosaics espresso kites
geology fencing lanterns podcasts saunas juggling deserts stamps robots oysters quilts thrillers canals magnets"""


class Visitor:
    """Does what a person would, and after each step checks that stored text has stayed text."""

    def __init__(self, page, url, key):
        self.page = page
        page.goto(url)
        self.fill("API key", key)

    def text(self):
        strays, text = self.page.evaluate(
            "[document.querySelectorAll('script, b').length, document.querySelector('main').innerText]"
        )
        assert strays == 0
        return text

    def answer(self):
        return self.page.inner_text(".answer")

    def click(self, name, within="body"):
        self.page.locator(within).locator("a, button").filter(has_text=name).first.click()
        self.page.wait_for_load_state()
        return self.text()

    def fill(self, label, value):
        self.page.get_by_label(label).first.fill(value)
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")
        return self.text()


def test_an_auditor_learns_why_the_agent_did_that_and_can_change_nothing(desk, page):
    requests, position = [], desk.memory.position
    page.on("request", lambda request: requests.append(request.url))
    key = desk.server.key("auditor", role="auditor", scopes=["outlet", "shop"]).secret
    auditor = Visitor(page, f"{desk.url}/receipts?scope=shop&actor=nobody", key)
    assert page.evaluate("getComputedStyle(document.body).margin") == "0px"  # the policy lets the style through

    auditor.fill("Asked by", f"shop-bot{HOSTILE}")
    shown = auditor.click("How do I send the weekly newsletter?")
    assert "and cited 1. Since then, 2 have been corrected" in auditor.answer()
    assert page.inner_text("pre") == desk.recall.prompt()
    assert "1 to 10 of 12" in shown

    shown = auditor.click("Name the price in the subject line.")
    assert re.match(r"Disputed, because a test behind it was corrected on \d+ \w+: the click tag", auditor.answer())
    assert "before it was found wrong" in shown
    assert "a model’s own word" in auditor.click("Next", "#reports")
    assert page.locator("#evidence li.withdrawn").count() == 6
    assert page.locator("main form[method=post], main .buttons").count() == 0
    assert "fired twice (0)" in auditor.click("Next", "#causes")

    assert "fired twice" not in auditor.fill("As of", str(desk.recall.position))
    assert auditor.answer().startswith("Provisional")
    assert "is not a time" in auditor.fill("As of", HOSTILE)
    assert page.get_by_label("As of").input_value() == HOSTILE.strip()
    auditor.click("Back to now")
    auditor.fill("Find a text or an id", desk.photo.short_id)
    assert "Where screen is wide" in auditor.click("Lead with one large photo")

    page.get_by_label("Whose memory").select_option("outlet")
    auditor.click("Open", "header")
    assert "The outlet opens at ten." in auditor.click("Timeline", "nav")
    assert all(url.startswith(desk.url) for url in requests)
    assert desk.memory.position == position
    auditor.click("Sign out")
    assert page.goto(desk.url).status == 401


def test_an_owner_reads_the_news_and_decides(desk, page):
    memory, owner = desk.memory, Visitor(page, desk.url, desk.admin)
    start = memory.position
    assert "Say that the offer ends tonight" in page.inner_text("#queue li >> nth=0")
    assert "Since you last looked, no belief has changed" in owner.click("Mark as read")

    assert "Done, and recorded under your name" in owner.click("Accept", "#queue")
    assert "Since you last looked, 1 belief has changed" in owner.answer()
    owner.click("To decide", "nav")
    owner.click("Due for review", ".chips")
    assert "21 to 40 of 60" in owner.click("Next")
    assert "21 to 40 of 59" in owner.click("Mark as seen")

    lesson = memory.interpret(f"Wrap gifts for free.{HOSTILE}")
    owner.fill("Find a text or an id", "WRAP gifts")
    owner.click("Wrap gifts")
    assert "In force" in owner.click("Pin as a rule")
    owner.click("Unpin")
    owner.click("Give a ruling")
    page.get_by_label("Promote.").check()
    page.get_by_label("Condition, for a limit").fill("In December")
    assert "only a ruling to limit takes them" in owner.fill("Why?", HOSTILE)
    page.get_by_label("Limit.").check()
    assert "Limited, because maya ruled" in owner.click("Save")

    owner.click("Edit")
    assert page.get_by_role("textbox", name="Text", exact=True).input_value() == lesson.text
    page.locator("textarea").fill("Wrap gifts\nfor a pound.")
    memory.acting(actor="bot").challenge(lesson, "Paper costs more now.")
    shown = owner.fill("Why?", "Costs.")
    assert "has changed since you opened it" in shown
    assert "Paper costs more now." in shown
    owner.click("Save")
    assert memory.history(lesson)[-1].text == "Wrap gifts\nfor a pound."
    owner.click("Retire")
    assert "Withdrawn, because maya retired it" in owner.fill("Why?", "Over.")
    assert "These will be erased" in owner.click("Erase")
    assert "for a pound" not in owner.fill("Why?", "Asked.")

    made = [one.kind for one in memory.events(after=start, actor="maya")]
    assert made == [
        "acceptance",
        "seen",
        "lesson",
        "pin",
        "unpin",
        "verdict",
        "lesson",
        "verdict",
        "withdrawal",
        "erasure",
    ]
    owner.click("To decide", "nav")
    owner.fill("As of", f"{start:,}")
    assert page.locator("main form[method=post], main .buttons").count() == 0


def test_every_page_fits_a_phone_and_the_menu_opens_by_keyboard(desk, page):
    page.set_viewport_size({"width": 360, "height": 700})
    owner = Visitor(page, desk.url, desk.admin)
    paths = page.evaluate("[...document.querySelectorAll('nav a')].map(link => link.href)")
    paths += [f"{desk.url}/{path}" for path in (f"records/{desk.price.id}", f"receipts/{desk.recall.receipt}")]
    for path in (
        paths if desk.server.store.startswith("/") else paths[:1]
    ):  # the layout is no matter of the database
        page.goto(path)
        owner.text()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    assert page.locator("header").bounding_box()["height"] < 70
    for key in ("Tab", "Tab", "Tab", "Enter", "Tab", "Tab"):
        page.keyboard.press(key)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.inner_text("h1") == "To decide"
    page.goto(f"{desk.url}/timeline")
    page.get_by_label("Words").focus()
    for key in ("Tab", "Tab", "Tab", "Enter", "Tab", "Tab", "Tab"):  # past the button, and into the folded fields
        page.keyboard.press(key)
    page.keyboard.type("Orders desk")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert owner.answer().startswith("60 events match")
    assert page.get_by_label("Said by or about").is_visible()


def test_one_command_lets_the_owner_of_a_local_store_decide_beside_another_desk(local, server, tmp_path, page):
    suggestion = local.acting(scope="acme").interpret("Open the depot at eight.", suggested=True)
    other = Visitor(page, f"{server.url}/desk/scopes", server.key(role="auditor", all_scopes=True).secret)
    words = ("--store", tmp_path / "store", "--scope", "acme", "desk", "--no-browser")
    with Command(tmp_path / "log", *words, LOGNAME="maya") as desk:
        desk.wait_for(lambda: "Ctrl-C" in desk.log.read_text())
        link = desk.log.read_text().split()[0]
        assert page.goto(link.partition("/sign-in")[0]).status == 401
        page.goto(link)
        other.click("Dismiss")
    assert local.acting(scope="acme").get(suggestion).cause.actor == "maya"
    assert local.keys.list() == []
    assert page.goto(f"{server.url}/desk/scopes").status == 200


@contextmanager
def https_proxy(folder, port):
    """Ends TLS and names the scheme, from an address that the server has no reason to trust."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    dates = datetime(2020, 1, 1, tzinfo=UTC), datetime(2099, 1, 1, tzinfo=UTC)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "proxy.pem").write_bytes(private + certificate.public_bytes(pem))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "proxy.pem")

    def relay(client, *_):
        with tls.wrap_socket(client, server_side=True) as secure, secure.makefile("rb") as reader:
            head = b"".join(takewhile(bytes.strip, reader))
            length = re.search(rb"(?i)content-length: (\d+)", head)
            head = (
                re.sub(rb"(?i)connection: .*\n", b"", head) + b"Connection: close\r\nForwarded: proto=https\r\n\r\n"
            )
            with socket.create_connection(("127.0.0.1", port)) as backend, backend.makefile("rb") as answer:
                backend.sendall(head + reader.read(int(length[1]) if length else 0))
                secure.sendall(answer.read())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as proxy:
        proxy.daemon_threads, proxy.handle_error = True, lambda *_: None  # a browser opens spare connections
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://127.0.0.1:{proxy.server_address[1]}"
        proxy.shutdown()


def test_a_shared_link_signs_in_and_decides_behind_an_https_proxy(tmp_path, page):
    with Server(tmp_path / "store") as server, https_proxy(tmp_path, int(server.url.rpartition(":")[2])) as url:
        lesson = server.memory.acting(scope="acme").interpret("Open the depot at eight.")
        link = f"{url}/desk/records/{lesson.id}?scope=acme&as_of=1"
        owner = Visitor(page, link, server.key(role="agent", all_scopes=True).secret)
        assert "an agent’s key" in owner.text()
        owner.fill("API key", server.key(role="admin", all_scopes=True).secret)
        assert page.url == link
        assert [(one["secure"], one["httpOnly"]) for one in page.context.cookies()] == [(True, True)]
        owner.click("Back to now")
        assert "In force" in owner.click("Pin as a rule")
        assert page.url.startswith(url)


def test_the_lists_that_the_shop_leaves_short_lead_to_their_ends_too(desk, page):
    memory, now = desk.memory.acting(scope="annex"), datetime.now(UTC)
    for days in range(9, 0, -1):
        memory.observe(f"Day {days} is over.")
        run_night(memory._scope, [], now=now - timedelta(days=days))
    for n, liking in enumerate(LIKINGS.split()):
        memory.acting(actor=f"till-{n}").observe(f"I love {liking}.", speaker="user", at=now)
        memory.interpret(f"Lock stall {n} at night.", pinned=True)
        memory.acting(scope=f"stall-{n}").observe("Open.", speaker="user")
    memory.observe_many({"text": "Hello.", "speaker": f"Clerk {n}"} for n in range(22))
    briefing = memory.briefing(budget=9_000).receipt
    tried = [memory.interpret(f"Dust shelf {n}.") for n in range(12)]
    memory.start_trials()
    with memory._scope.transaction() as tx:
        for n in range(4):
            drawn = tuple(Draw(one.position, 0.5, n % 2 == 0) for one in tried)
            draws.file(tx, Author("till"), f"visit-{n}", draws.Drawn(drawn, ()), n // 2)

    key = desk.server.key("auditor", role="auditor", all_scopes=True).secret
    auditor = Visitor(page, f"{desk.url}?scope=annex", key)
    for path, name, total in [
        ("profile", "statements", len(memory.profile())),
        ("trials", "trials", len(tried)),
        ("night", "days", len(memory.nights())),
        (f"receipts/{briefing}", "records", len(memory.follow_up(briefing).records)),
        ("doctor", "findings", len(memory.doctor().findings)),
        ("scopes", "scopes", len(desk.server.memory.scopes())),
        ("profile", "people", 23),
    ]:
        page.goto(f"{desk.url}/{path}?scope=annex")
        (following,) = page.locator(f'a[rel=next][href$="#{name}"]').all()
        following.click()
        page.wait_for_load_state()
        assert f"to {total} of {total}" in auditor.text(), path
