"""Runs one viewer's WebSocket: sends JPEG frames and JSON states, and takes acknowledgements and input."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Annotated, Any, Literal

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import Field, TypeAdapter, ValidationError
from websockets.frames import CloseCode

from tabyard.core.errors import INVALID_LINK, INVALID_REQUEST, SESSION_ENDED, TabyardError
from tabyard.core.ids import now
from tabyard.core.states import State
from tabyard.page.view.events import Input, Name, Sent
from tabyard.page.view.updates import Frame
from tabyard.sessions.live_view import Viewing

_FRAMES_IN_FLIGHT = 3
_MAX_QUEUED = 1000
_MAX_BATCH = 50
_MAX_MESSAGE = 700_000
_MAX_QUEUED_TEXT = 4 * _MAX_MESSAGE
_STALLED_SECONDS = 0.5
_SEND_SECONDS = 30


class _Ack(Sent):
    type: Literal["ack"]


class _Pin(Sent):
    type: Literal["pin"]
    id: Name | None


class _Done(Sent):
    type: Literal["done"]
    id: Name


_MESSAGE: TypeAdapter[_Ack | _Pin | _Done | Input] = TypeAdapter(
    Annotated[_Ack | _Pin | _Done | Input, Field(discriminator="type")]
)


class Conversation:
    def __init__(self, socket: WebSocket, viewing: Viewing, page_index: int | None) -> None:
        self._socket = socket
        self._viewing = viewing
        self._page_index = page_index
        self._in_flight = 0
        self._acknowledged = asyncio.Event()
        self._repinned = asyncio.Event()
        self._inputs: asyncio.Queue[tuple[Input, int]] = asyncio.Queue(_MAX_QUEUED)
        self._queued_text = 0
        self._told: dict[str, Any] | None = None
        self._finishing = False
        self._goodbye: asyncio.Future[tuple[int, str]] = asyncio.get_running_loop().create_future()

    def close(self, code: int, reason: str) -> None:
        if not self._goodbye.done():
            self._goodbye.set_result((code, reason))

    async def hold(self) -> None:
        async with self._viewing.joined(self):
            work = [
                asyncio.create_task(self._until_over(each)) for each in (self._show, self._hear, self._obey)
            ]
            try:
                endings: list[asyncio.Future[Any]] = [self._goodbye, *work]
                await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in work:
                    task.cancel()
                outcomes = await asyncio.gather(*work, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        code, reason = self._goodbye.result()
        if self._finishing and self._viewing.admission.by_handoff:
            code, reason = CloseCode.NORMAL_CLOSURE, "done"
        # uvicorn raises RuntimeError for a socket that the other side has closed.
        with contextlib.suppress(WebSocketDisconnect, RuntimeError, TimeoutError):
            async with asyncio.timeout(_SEND_SECONDS):
                await self._socket.close(code, reason.encode()[:120].decode(errors="ignore"))

    async def _until_over(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except TabyardError as error:
            if error.kind is SESSION_ENDED:
                self.close(CloseCode.NORMAL_CLOSURE, "ended")
            elif error.kind is INVALID_LINK:
                self.close(CloseCode.POLICY_VIOLATION, error.message)
            else:
                self.close(CloseCode.TRY_AGAIN_LATER, error.message)
        except (WebSocketDisconnect, TimeoutError):
            self.close(CloseCode.GOING_AWAY, "The connection was lost.")

    async def _show(self) -> None:
        while True:
            if self._in_flight >= _FRAMES_IN_FLIGHT:
                self._acknowledged.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_STALLED_SECONDS):
                        await self._acknowledged.wait()
            await self._viewing.check()
            if self._told is None:
                await self._tell_state()
            frame = await self._pull()
            if self._pin_by_index():
                continue
            await self._tell_state()
            if frame:
                self._in_flight += 1
                async with asyncio.timeout(_SEND_SECONDS):
                    await self._socket.send_bytes(frame.jpeg)

    async def _pull(self) -> Frame | None:
        self._repinned.clear()
        pulling = asyncio.create_task(self._viewing.pull(wants_frame=self._in_flight < _FRAMES_IN_FLIGHT))
        repinned = asyncio.create_task(self._repinned.wait())
        try:
            await asyncio.wait((pulling, repinned), return_when=asyncio.FIRST_COMPLETED)
            return pulling.result() if pulling.done() else None
        finally:
            pulling.cancel()
            repinned.cancel()

    def _pin_by_index(self) -> bool:
        index, view_state = self._page_index, self._viewing.view_state
        if index is None or view_state is None or index >= len(view_state.tabs):
            return False
        self._page_index = None
        self._viewing.pin(view_state.tabs[index].id)
        return True

    async def _tell_state(self) -> None:
        viewing = self._viewing
        view_state = viewing.view_state if viewing.state is not State.HIBERNATED else None
        handoff = viewing.admission.handoff
        told = {"state": viewing.state, "view_state": view_state, "handoff": handoff}
        if told == self._told:
            return
        self._told = told
        state = {"type": "state", "state": viewing.state, "interactive": viewing.interactive, "handoff": None}
        if handoff:
            seconds = (handoff.expires_at - now()).total_seconds()
            asked = {"id": handoff.id, "reason": handoff.reason} if viewing.interactive else {}
            state["handoff"] = asked | {"seconds": seconds}
        await self._say(state | (view_state.model_dump(exclude={"revision"}) if view_state else {"tabs": []}))

    async def _hear(self) -> None:
        while (received := await self._socket.receive())["type"] != "websocket.disconnect":
            async with self._reporting():
                await self._heed(received.get("text") or "")
        raise WebSocketDisconnect

    async def _heed(self, text: str) -> None:
        message = _parse(text)
        if isinstance(message, _Ack):
            self._in_flight = max(self._in_flight - 1, 0)
            self._acknowledged.set()
        elif isinstance(message, _Pin):
            self._page_index = None
            self._viewing.pin(message.id)
            self._repinned.set()
        elif isinstance(message, _Done):
            self._viewing.require_control()
            await asyncio.wait_for(self._inputs.join(), _SEND_SECONDS)
            self._finishing = True  # Finishing closes a handoff's own link before it returns.
            self._finishing = await self._viewing.finish_handoff(message.id)
        else:
            self._viewing.require_control()
            if self._inputs.full() or self._queued_text > _MAX_QUEUED_TEXT:
                raise INVALID_REQUEST("The page is not keeping up, so some input was dropped.")
            self._queued_text += len(text)
            self._inputs.put_nowait((message, len(text)))

    async def _obey(self) -> None:
        while True:
            batch = [await self._inputs.get()]
            while not self._inputs.empty() and len(batch) < _MAX_BATCH:
                batch.append(self._inputs.get_nowait())
            async with self._reporting():
                await self._viewing.send([each for each, _ in batch])
            for _, size in batch:
                self._queued_text -= size
                self._inputs.task_done()

    @contextlib.asynccontextmanager
    async def _reporting(self) -> AsyncIterator[None]:
        """A refusal is shown to the person, and the view goes on."""
        try:
            yield
        except TabyardError as error:
            if error.kind is INVALID_LINK:
                raise
            await self._say({"type": "error", "code": error.kind.code, "message": error.message})

    async def _say(self, message: dict[str, Any]) -> None:
        async with asyncio.timeout(_SEND_SECONDS):
            await self._socket.send_json(message)


def _parse(text: str) -> _Ack | _Pin | _Done | Input:
    if len(text) > _MAX_MESSAGE:
        raise INVALID_REQUEST(f"A message may have at most {_MAX_MESSAGE} characters.")
    try:
        return _MESSAGE.validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))[:64] or "type"
        raise INVALID_REQUEST(
            f"The view cannot take this message: {field} is missing or not valid."
        ) from None
