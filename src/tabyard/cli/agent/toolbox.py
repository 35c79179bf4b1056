"""Calls the agent tools of the server at TABYARD_URL, or else of a private one."""

import contextlib
import functools
import os
from pathlib import Path
from typing import Annotated, Any, Self

import typer

from tabyard.cli.agent.local_files import LocalFiles
from tabyard.cli.agent.private import PrivateServer
from tabyard.cli.output import Mistake
from tabyard.cli.remote import api_key, checked_project, server_url
from tabyard.client import ApiError, Transport
from tabyard.core.errors import TabyardError
from tabyard.tools.answers import BYTES
from tabyard.tools.errors import status_and_code

AllowPrivate = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-private",
        metavar="CIDR",
        help="A private or loopback range that the browser may reach, like 127.0.0.0/8. Repeatable.",
    ),
]
AllowFolder = Annotated[
    list[Path] | None,
    typer.Option(
        "--allow-folder",
        metavar="DIR",
        help="A folder to upload files from and save downloads in. Repeatable.",
    ),
]
Reply = tuple[dict[str, Any], list[str]]


class Toolbox:
    def __init__(
        self, allow_private: list[str] | None, project: str | None, folders: list[Path] | None = None
    ) -> None:
        self.local_files = LocalFiles(folders or ())
        remote = bool(os.environ.get("TABYARD_URL", "").strip())
        if remote and allow_private:
            raise Mistake("With TABYARD_URL set, that server decides: give --allow-private to its `serve`.")
        if project is not None and not remote:
            raise Mistake("--project chooses a project on a server. Set TABYARD_URL to name one.")
        self._project = checked_project(project)
        self._server = (server_url(), api_key()) if remote else PrivateServer(allow_private)
        self._open = contextlib.ExitStack()
        # Making one takes longer than a snapshot. A private server that starts again has a new address.
        self._transport = functools.cache(
            lambda url, key: self._open.enter_context(Transport(url, key, self._project))
        )

    def call(self, tool: str, arguments: dict[str, Any], idempotency_key: str | None = None) -> Reply:
        """The tool's data and warnings. Raises `ApiError` for a refusal, and `Mistake` if nothing ran."""
        url, key = self._server.reach() if isinstance(self._server, PrivateServer) else self._server
        try:
            return self._with_local_files(self._transport(url, key), tool, arguments, idempotency_key)
        except TabyardError as error:
            return {"success": False, "code": status_and_code(error)[1], "error": error.message}, []
        except OSError as error:
            message = f"{error.filename or 'A local file'} cannot be used: {error.strerror}."
            return {"success": False, "code": "VALIDATION_ERROR", "error": message}, []
        except ApiError as error:
            if error.code:
                raise
            if isinstance(self._server, PrivateServer):
                raise Mistake(
                    "The private server stopped, perhaps after acting. The next call starts another."
                ) from None
            raise Mistake(
                f"{error} Check that `tabyard serve` runs, and that TABYARD_URL names it."
            ) from None

    def _with_local_files(
        self, server: Transport, tool: str, arguments: dict[str, Any], key: str | None
    ) -> Reply:
        session_id = arguments.get("session_id") or arguments.get("sessionId")
        operation = arguments.get("operation") if isinstance(session_id, str) else None
        if operation == "act" and isinstance(actions := arguments.get("actions"), list):
            actions = self.local_files.with_uploads_sent(server, str(session_id), actions)
            return _post(server, tool, arguments | {"actions": actions}, key)
        save_to = arguments.get("save_to") or arguments.get("saveTo")
        if operation != "download" or not save_to:
            return _post(server, tool, without_save_to(arguments) if not save_to else arguments, key)
        destination = self.local_files.destination(save_to)
        # The contents come by the files' route, so there is no use in keeping a long text for later.
        data, _ = _post(server, tool, without_save_to(arguments) | {"max_inline_chars": 10_000_000}, key)
        saved = self.local_files.save(server, data["sessionId"], data["file"]["path"], destination)
        described = {name: value for name, value in data.items() if name not in ("content", BYTES)}
        return described | {"savedTo": str(saved)}, []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()
        if isinstance(self._server, PrivateServer):
            self._server.close()


def without_save_to(arguments: dict[str, Any]) -> dict[str, Any]:
    """That field is this process's own. A server does not take it."""
    return {name: value for name, value in arguments.items() if name not in ("save_to", "saveTo")}


def _post(server: Transport, tool: str, arguments: dict[str, Any], key: str | None) -> Reply:
    answer = server.request("POST", f"/api/v1/tools/{tool}", body=arguments, idempotency_key=key)
    if not isinstance(answer.get("data"), dict):
        raise Mistake(f"{server.url} did not answer as Tabyard does. Check TABYARD_URL.")
    return answer["data"], answer.get("warnings") or []
