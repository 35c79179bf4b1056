"""Finds a project's sessions by parts of their IDs, names, metadata and addresses.

Hosts are sealed, so the database cannot search them. It offers the latest sessions, and the older ones whose
plain columns seem to fit, and each of those is judged here.
"""

import asyncio
import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, String, cast, select

from tabyard.core.errors import TabyardError
from tabyard.core.states import State
from tabyard.sessions.listing import page_query
from tabyard.sessions.model import UNENDED, Api, SessionFilter
from tabyard.sessions.network import TrafficLog
from tabyard.store.database import Database
from tabyard.store.tables.sessions import session_hosts, sessions

LATEST = 500
"""How many active sessions are read whole, how many ended ones, and how many others that seem to fit."""

_AROUND_ADDRESS = re.compile(r"^https?://(?=.)|(?<=[^/])/$")
_METADATA = cast(sessions.c.metadata, String)
_KINDS = (SessionFilter(UNENDED), SessionFilter(frozenset({State.ENDED}), by_end=True))


@dataclass(frozen=True)
class Matches:
    ids: frozenset[str]
    is_whole: bool
    """False if older sessions were passed over that might have fitted."""


class SessionSearch:
    def __init__(self, database: Database, traffic: TrafficLog) -> None:
        self._database = database
        self._traffic = traffic

    async def find(self, project_id: str, text: str, tabs: Mapping[str, str]) -> Matches:
        """The sessions that have each word of the text. `tabs` has the titles and addresses open in each."""
        words = [_AROUND_ADDRESS.sub("", word) for word in text.split()]
        likely = select(sessions.c.id).where(
            sessions.c.project_id == project_id, sessions.c.face != Api.QUICK, *map(_seems_to_have, words)
        )
        latest = [
            page_query(project_id, kind, None, LATEST).with_only_columns(sessions.c.id) for kind in _KINDS
        ]
        described = select(
            sessions.c.id, sessions.c.name, _METADATA.label("metadata"), session_hosts.c.sealed
        ).outerjoin_from(sessions, session_hosts)
        groups = [
            await self._database.rows(described.where(sessions.c.id.in_(chosen)))
            for chosen in (*latest, likely.order_by(sessions.c.created_at.desc()).limit(LATEST))
        ]
        rows = list({row.id: row for group in groups for row in group}.values())
        ids = await asyncio.to_thread(self._fitting, rows, [word.casefold() for word in words], tabs)
        return Matches(ids, all(len(group) < LATEST for group in groups))

    def _fitting(self, rows: Sequence[Row[Any]], words: list[str], tabs: Mapping[str, str]) -> frozenset[str]:
        def fits(row: Row[Any]) -> bool:
            known = [row.name or "", tabs.get(row.id, "")]
            with contextlib.suppress(TabyardError, ValueError, AttributeError):  # The row is damaged.
                known += [f"{key}={value}" for key, value in json.loads(row.metadata).items()]
                known += [
                    f"{each.host}:{each.port}" for each in self._traffic.unsealed(row.sealed, row.id).hosts
                ]
            text = " ".join(known).casefold()
            return all(word in text or row.id.startswith(word) for word in words)

        return frozenset(row.id for row in rows if fits(row))


def _seems_to_have(word: str) -> ColumnElement[bool]:
    as_stored = json.dumps(word)[1:-1]
    return (
        sessions.c.id.startswith(as_stored.lower(), autoescape=True)
        | sessions.c.name.icontains(as_stored, autoescape=True)
        | _METADATA.icontains(as_stored, autoescape=True)
        | _METADATA.icontains(as_stored.replace("=", '": "', 1), autoescape=True)
    )
