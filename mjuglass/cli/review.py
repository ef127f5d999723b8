"""The view command."""

import os
import sys
from contextlib import suppress

import click

from mjuglass import review
from mjuglass.workspace import Workspace

_MAX_PORT = 65535


@click.command("view")
@click.option(
    "--port",
    type=click.IntRange(0, _MAX_PORT),
    default=0,
    metavar="N",
    help="Default: any free port.",
)
@click.option("--no-browser", is_flag=True, help="Only print the URL.")
@click.pass_obj
def view_dataset(workspace: Workspace, port: int, no_browser: bool) -> None:
    """Browse the dataset, or watch live cameras, in a web browser.

    \b
    Example:
      mjuglass view
    """
    import webbrowser

    with review.ReviewServer(workspace.paths, port) as server, suppress(KeyboardInterrupt):
        click.echo(server.url)
        click.echo("Only this URL opens the page. Ctrl-C stops the server.", err=True)
        has_display = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
        if has_display and not no_browser:
            webbrowser.open(server.write_redirect_file().as_uri())
        server.serve_forever()
