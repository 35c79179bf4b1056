"""Calls the agent tools of the server at TABYARD_URL, or else of a private one."""

import os
from typing import Annotated, Any, Self

import typer

from tabyard.cli.agent.private import PrivateServer
from tabyard.cli.output import Mistake
from tabyard.cli.remote import api_key, checked_project, server_url
from tabyard.client import ApiError, Transport

AllowPrivate = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-private",
        metavar="CIDR",
        help="A private or loopback range that the browser may reach, like 127.0.0.0/8. Repeatable.",
    ),
]


class Toolbox:
    def __init__(self, allow_private: list[str] | None, project: str | None) -> None:
        remote = bool(os.environ.get("TABYARD_URL", "").strip())
        if remote and allow_private:
            raise Mistake("With TABYARD_URL set, that server decides: give --allow-private to its `serve`.")
        if project is not None and not remote:
            raise Mistake("--project chooses a project on a server. Set TABYARD_URL to name one.")
        self._project = checked_project(project)
        self._server = (server_url(), api_key()) if remote else PrivateServer(allow_private)

    def call(self, tool: str, arguments: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """The tool's data and warnings. Raises `ApiError` for a refusal, and `Mistake` if nothing ran."""
        url, key = self._server.reach() if isinstance(self._server, PrivateServer) else self._server
        try:
            with Transport(url, key, self._project) as server:
                answer = server.request("POST", f"/api/v1/tools/{tool}", body=arguments)
        except ApiError as error:
            if error.code:
                raise
            if isinstance(self._server, PrivateServer):
                raise Mistake("The private server stopped. Try again, which starts another.") from None
            raise Mistake(
                f"{error} Check that `tabyard serve` runs, and that TABYARD_URL names it."
            ) from None
        if not isinstance(answer.get("data"), dict):
            raise Mistake(f"{url} did not answer as Tabyard does. Check TABYARD_URL.")
        return answer["data"], answer.get("warnings") or []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if isinstance(self._server, PrivateServer):
            self._server.close()
