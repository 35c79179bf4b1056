"""Serves the links that screenshots and PDFs come back as. The link itself is the credential."""

from fastapi import APIRouter, Response

from tabyard.api.attachments import attachment
from tabyard.api.links.holders import until_withdrawn
from tabyard.api.services import Served

router = APIRouter(include_in_schema=False)


@router.get("/links/files/{file_id}/{name}")
async def follow_link(file_id: str, name: str, services: Served, token: str = "") -> Response:
    file = await services.files.published(file_id, name, token)
    await services.accounts.link_holders.require(file.link_holder)
    answer = await attachment(file.name, services.files.read(file), file.size, show=True)
    return until_withdrawn(answer, services, file.link_holder)
