"""Parses the `metadata[KEY]=VALUE` filter that the list routes share."""

from typing import Annotated

from fastapi import Depends, Request
from pydantic import TypeAdapter, ValidationError

from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.fields import Metadata

_metadata: TypeAdapter[dict[str, str]] = TypeAdapter(Metadata)


async def _read_metadata_filter(request: Request) -> dict[str, str]:
    wanted = {}
    for name, value in request.query_params.multi_items():
        if name.startswith("metadata"):
            bracketed = name.startswith("metadata[") and name.endswith("]")
            wanted[name[len("metadata[") : -1] if bracketed else ""] = value
    try:
        return _metadata.validate_python(wanted)
    except ValidationError:
        message = "Filter with metadata[KEY]=VALUE, at most 32 times, with keys that a session can have."
        raise INVALID_REQUEST(message, param="metadata") from None


MetadataFilter = Annotated[dict[str, str], Depends(_read_metadata_filter)]
