"""python orders_api.py PAGE FOLDER PORT serves a page, its files, and an API that keeps what it is sent."""

import sys
from typing import Annotated, Any

import uvicorn
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import FileResponse
from fastapi.security import APIKeyHeader
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

page, package, port = sys.argv[1:]
app = FastAPI(title="Orders", docs_url=None, redoc_url=None)
orders: list[dict[str, Any]] = []
states: list[dict[str, Any]] = []


class Order(BaseModel):
    item: str
    quantity: int


@app.get("/orders")
def list_orders() -> list[dict[str, Any]]:
    return orders


@app.post("/orders", status_code=201)
def place_order(order: Order, key: Annotated[str, Depends(APIKeyHeader(name="X-Key"))]) -> dict[str, Any]:
    if key != "not-a-secret":
        raise HTTPException(403, "Wrong key")
    orders.append({"number": f"A-{7001 + len(orders)}", **order.model_dump()})
    return orders[-1]


@app.post("/states", include_in_schema=False)
def note_state(state: dict[str, Any]) -> None:
    states.append(state)


app.get("/states", include_in_schema=False)(lambda: states)
app.get("/", include_in_schema=False)(lambda: FileResponse(page))
app.mount("/", StaticFiles(directory=package))
uvicorn.run(app, host="127.0.0.1", port=int(port))
