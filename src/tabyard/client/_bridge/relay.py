"""Relays one CDP client, sending up the files that it names and bringing down its downloads."""

import asyncio
import contextlib
import json
import logging
import re
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from websockets.asyncio.connection import Connection
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from tabyard.client._bridge.files import SessionFiles
from tabyard.client._wire import ApiError, Json

log = logging.getLogger("tabyard.bridge")

_COMMANDS = re.compile(
    r'"(\w+\.setDownloadBehavior|DOM\.setFileInputFiles|Input\.dispatchDragEvent|Extensions\.loadUnpacked)"'
)
_OWN_ID = 2**31 - 1
_NEWS = re.compile(
    rf'\{{"(method":"(\w+\.download(WillBegin|Progress)|Target\.attachedToTarget)"|id":{_OWN_ID},)'
)
_REMEMBERED = 1000
_SERVER_ERROR = -32000


@dataclass(frozen=True)
class _Wish:
    """Where a client has asked for downloads to go."""

    folder: Path
    by_guid: bool


@dataclass
class _Download:
    wish: _Wish
    name: str
    saved: asyncio.Task[Path | None] | None = None


class Relay:
    def __init__(self, client: Connection, session: Connection, files: SessionFiles, url: str) -> None:
        self._client = client
        self._session = session
        self._files = files
        self._url = url
        self._url_in_browser = f"ws://devtools.tabyard.internal/{secrets.token_urlsafe(24)}"
        self._extensions: dict[str, None] = {}
        """The CDP sessions of extensions' workers and pages."""
        self._wishes: dict[str | None, _Wish | None] = {}
        """By browser context or tab. None is the default context's, and that of all that have no other."""
        self._contexts: dict[str, str] = {}
        self._tabs: dict[str, str] = {}
        self._downloads: dict[str, _Download] = {}
        self._wants_events = False
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        """Returns when either side has gone, and the downloads that had finished are saved."""
        async with self._tasks:
            self._tasks.create_task(self._upward())
            await self._downward()

    async def _upward(self) -> None:
        with contextlib.suppress(ConnectionClosed):
            async for message in self._client:
                if isinstance(message, str) and (_COMMANDS.search(message) or self._url in message):
                    await self._send_up(message)
                else:
                    await self._session.send(message)
        await self._session.close()

    async def _downward(self) -> None:
        with contextlib.suppress(ConnectionClosed):
            async for message in self._session:
                if not (isinstance(message, str) and _NEWS.match(message)) or self._hear(json.loads(message)):
                    await self._client.send(without_dragged_files(message))
        await self._client.close(CloseCode.GOING_AWAY, self._session.close_reason or "")

    async def _send_up(self, message: str) -> None:
        try:
            command = json.loads(message)
        except ValueError:
            return await self._session.send(message)
        try:
            await self._prepare(command)
        except (ApiError, OSError) as error:
            reply = {name: command[name] for name in ("id", "sessionId") if name in command}
            return await self._client.send(
                json.dumps(reply | {"error": {"code": _SERVER_ERROR, "message": str(error)}})
            )
        message = json.dumps(command)
        if isinstance(command, dict) and str(command.get("sessionId")) in self._extensions:
            # The extension is about to dial this bridge, which it cannot reach from the server.
            message = message.replace(self._url, self._url_in_browser)
        return await self._session.send(message)

    async def _prepare(self, command: Json) -> None:
        match command:
            case {"method": "DOM.setFileInputFiles", "params": {"files": list(paths)}} | {
                "method": "Input.dispatchDragEvent",
                "params": {"data": {"files": list(paths)}},
            }:
                paths[:] = [await asyncio.to_thread(self._files.send, str(path)) for path in paths]
            case {"method": "Extensions.loadUnpacked", "params": {"path": str(path)}}:
                command["params"]["path"] = await asyncio.to_thread(self._files.send, path)
            case {
                "method": "Browser.setDownloadBehavior" | "Page.setDownloadBehavior",
                "params": dict(params),
            }:
                behavior, folder = params.get("behavior"), params.get("downloadPath")
                is_allowed = behavior in ("allow", "allowAndName") and isinstance(folder, str)
                wish = _Wish(Path.cwd() / str(folder), behavior == "allowAndName") if is_allowed else None
                tab = (
                    self._tabs.get(command.get("sessionId", ""))
                    if command["method"].startswith("Page")
                    else None
                )
                self._wishes[params.get("browserContextId") or tab] = wish
                if "sessionId" not in command:
                    self._wants_events |= bool(params.get("eventsEnabled"))
                    params["eventsEnabled"] = True
                elif wish:  # Only the browser's own session hears of every download.
                    listen = {"behavior": "allow", "downloadPath": "/files", "eventsEnabled": True}
                    await self._session.send(
                        json.dumps({"id": _OWN_ID, "method": "Browser.setDownloadBehavior", "params": listen})
                    )

    def _hear(self, news: Json) -> bool:
        """Answers whether the client gets it now."""
        if "id" in news:
            return False
        kind, params = news["method"].partition(".")[2], news["params"]
        is_wanted = self._wants_events or "sessionId" in news or kind == "attachedToTarget"
        if kind == "attachedToTarget":
            target = params["targetInfo"]
            _remember(self._tabs, params["sessionId"], target["targetId"])
            _remember(self._contexts, target["targetId"], target.get("browserContextId", ""))
            if target["url"].startswith("chrome-extension://"):
                _remember(self._extensions, params["sessionId"], None)
        elif kind == "downloadWillBegin" and (wish := self._wish_for(params["frameId"])):
            name = params["guid"] if wish.by_guid else params["suggestedFilename"]
            _remember(
                self._downloads, params["guid"], self._downloads.get(params["guid"]) or _Download(wish, name)
            )
        elif params.get("state") == "completed" and (download := self._downloads.get(params["guid"])):
            download.saved = download.saved or self._tasks.create_task(self._save(params["guid"], download))
            if is_wanted:
                self._tasks.create_task(self._announce(news, download.saved))
            return False
        return is_wanted

    def _wish_for(self, frame_id: str) -> _Wish | None:
        """A frame inside a page is not known here, and follows the default or else the latest wish."""
        keys = (frame_id, self._contexts.get(frame_id), None, *reversed(self._wishes))
        return next((self._wishes[key] for key in keys if key in self._wishes), None)

    async def _save(self, guid: str, download: _Download) -> Path | None:
        try:
            return await asyncio.to_thread(self._files.fetch, guid, download.wish.folder, download.name)
        except (ApiError, OSError) as error:
            log.warning("A download could not be saved in %s: %s", download.wish.folder, error)
            return None

    async def _announce(self, news: Json, saved: asyncio.Task[Path | None]) -> None:
        news["params"].pop("filePath", None)
        news["params"] |= {"filePath": str(path)} if (path := await saved) else {"state": "canceled"}
        with contextlib.suppress(ConnectionClosed):
            await self._client.send(json.dumps(news))


def without_dragged_files(message: str | bytes) -> str | bytes:
    """Clients hand an intercepted drag back as it came, which would let the session name a local file."""
    text = message if isinstance(message, str) else message.decode(errors="replace")
    if "dragIntercepted" in text or "\\u00" in text:  # JSON may escape any letter.
        match event := json.loads(text):
            case {"method": "Input.dragIntercepted", "params": {"data": {"files": _} as data}}:
                del data["files"]
                return json.dumps(event)
    return message


def _remember(known: dict[str, Any], key: str, value: object) -> None:
    known[key] = value
    if len(known) > _REMEMBERED:
        del known[next(iter(known))]
