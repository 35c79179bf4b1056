"""Walks every table and the blob store of an installation."""

from sqlalchemy import select

from tabyard.store.tables import metadata


async def all_rows(database):
    return {table.name: await database.rows(select(table)) for table in metadata.sorted_tables}


async def tables_naming(database, *texts):
    rows = await all_rows(database)
    return {name for name in rows if any(text in str(rows[name]) for text in texts)}


async def sizes(database, blobs):
    """The number of rows in each table that has any, and of blobs."""
    counts = {name: len(rows) for name, rows in (await all_rows(database)).items()}
    counts["blobs"] = len([key async for key in blobs.keys()])  # noqa: SIM118
    return {name: count for name, count in counts.items() if count}
