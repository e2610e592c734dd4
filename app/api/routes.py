"""The API. `Dispatcher` calls these handlers; what they return is sent as it is."""

from itertools import compress
from typing import Annotated, Any

from fastapi import Body, Query

from app.api import schemas
from app.api.access import Level, Routes
from app.api.schemas import EventParameters, ListParameters
from app.storage.times import from_microseconds
from app.worker import Worker
from nextclick.ids import RealText, Text
from nextclick.results import ListReply

Reply = dict[str, Any]
Parameters = Annotated[ListParameters, Query()]


def visitor_routes(worker: Worker) -> Routes:
    router = Routes(Level.VISITOR, worker.settings)
    sessions, lists, monitor = worker.sessions, worker.lists, worker.monitor

    @router.post("/sessions/{session_id}/events")
    async def add_events(
        session_id: RealText,
        options: Annotated[EventParameters, Query()],
        body: Annotated[schemas.Events, Body()],
    ) -> schemas.ReceiptWithList | schemas.Receipt:
        """Store one event or a list of them. With `k`, reply with recommendations too."""
        request = lists.resolve(options, session_id)  # If this refuses, nothing has been stored.
        events, is_sampled = [sent.as_event() for sent in body], monitor.wants_sample()
        are_new, history = await sessions.append(
            session_id, events, read=bool(options.k) or is_sampled
        )
        stored = list(compress(events, are_new))
        receipt = schemas.Receipt(stored=len(stored), duplicates=len(events) - len(stored))
        monitor.count(stored, receipt["duplicates"])
        if is_sampled:
            monitor.offer(session_id, history, stored)
        for sent in compress(body, are_new):
            if sent.recommendation_id:
                lists.count_click(sent.recommendation_id)
        return receipt if options.k is None else {**await lists.answer(request, history), **receipt}

    @router.get("/sessions/{session_id}/recommendations")
    async def recommend_for_session(session_id: RealText, options: Parameters) -> ListReply:
        """What this visitor will want next; popular items if nothing is known about them."""
        return await lists.answer(lists.resolve(options, session_id))

    @router.post("/recommendations")
    async def recommend_for_clicks(options: Parameters, body: schemas.ListRequest) -> ListReply:
        """The same from a list of clicks, storing nothing. The body overrides the query string."""
        return await lists.answer(lists.resolve(options.overridden_by(body)), body.items)

    @router.get("/items/{item_id}/similar")
    async def similar_items(item_id: RealText, options: Parameters) -> ListReply:
        """What visitors want after this one item."""
        return await lists.answer(lists.resolve(options), [item_id])

    @router.delete("/sessions/{session_id}", status_code=204)
    async def forget_session(session_id: Text) -> None:
        """Forget a visitor, and keep their events so far out of later exports."""
        await sessions.forget(session_id)

    return router


def admin_routes(worker: Worker) -> Routes:
    router = Routes(Level.ADMIN, worker.settings)

    @router.get("/sessions/{session_id}", response_model=schemas.History)
    async def read_session(session_id: Text) -> Reply:
        """A session's events, oldest first."""
        events = [
            {
                "item_id": it.item_id,
                "type": it.type,
                "timestamp": from_microseconds(it.microseconds or 0),
            }
            for it in await worker.sessions.history(session_id)
        ]
        return {"events": events}

    return router
