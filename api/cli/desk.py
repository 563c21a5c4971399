"""The auditor's pages for a store, on this machine alone."""

import secrets
import socket
from datetime import UTC, datetime
from urllib.parse import urlencode

import click

from afterword.cli.opening import open_memory
from afterword.keys import NewKey
from afterword.server.settings import Settings


@click.command()
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="Default: any that is free.")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
def desk(port: int, no_browser: bool) -> None:
    """Open the auditor's pages in a browser. The link holds a read-only key that ends with this command."""
    import uvicorn

    from afterword.server.app import create_app
    from afterword.server.guard import SIGN_IN

    memory = open_memory()
    guest = NewKey(
        id="desk",
        secret=secrets.token_hex(32),
        actor="desk",
        role="auditor",
        all_scopes=True,
        created_at=datetime.now(UTC),
    )
    app = create_app(memory, Settings(guest=guest))
    with socket.create_server(("127.0.0.1", port)) as listener:
        query = urlencode({"key": guest.secret, "scope": memory.scope})
        link = f"http://127.0.0.1:{listener.getsockname()[1]}{SIGN_IN}?{query}"
        click.echo(f"{link}\nPress Ctrl-C to stop.")
        if not no_browser:
            click.launch(link)
        uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False)).run([listener])
