"""The API. `Dispatcher` calls these handlers; what they return is sent as it is."""

from typing import Annotated, Any

from fastapi import Body, Query

from app.api import schemas
from app.api.access import Level, Routes
from app.api.refusals import invalid
from app.api.schemas import EventOptions, ListOptions, RankedList, RealText, Text
from app.serving.lists import clicks_in
from app.storage.database import RedisUnavailable, RedisUnsuitable
from app.storage.sessions import NewEvent
from app.storage.times import from_microseconds, to_microseconds
from app.worker import Worker
from nextclick import Recommender

Reply = dict[str, Any]


def visitor_routes(worker: Worker) -> Routes:
    router = Routes(Level.VISITOR, worker.settings)
    sessions, releases = worker.sessions, worker.releases
    lists, monitor = worker.lists, worker.monitor

    @router.post(
        "/sessions/{session_id}/events", response_model=schemas.ReceiptWithList | schemas.Receipt
    )
    async def add_events(
        session_id: RealText,
        options: Annotated[EventOptions, Query()],
        body: Annotated[schemas.Events, Body()],
    ) -> Reply:
        """Store one event or a list of them. With `k`, reply with recommendations too."""
        _check_explain(options, releases.for_session(session_id))
        is_sampled = monitor.wants_sample()
        are_new, history = await sessions.append(
            session_id, [_to_store(event) for event in body], read=bool(options.k) or is_sampled
        )
        stored = [event for event, is_new in zip(body, are_new, strict=True) if is_new]
        arrived, duplicates = [event.item_id for event in stored], len(body) - len(stored)
        monitor.count(arrived, duplicates)
        if is_sampled:
            monitor.offer(session_id, history, arrived)
        for event in stored:
            if event.recommendation_id:
                lists.count_click(event.recommendation_id)
        receipt = {"stored": len(stored), "duplicates": duplicates}
        if options.k is None:
            return receipt
        recommender = releases.for_session(session_id)
        query = options.query(clicks_in(history, recommender), options.k)
        return await lists.recommend(recommender, query) | receipt

    @router.get("/sessions/{session_id}/recommendations", response_model=RankedList)
    async def recommend_for_session(
        session_id: RealText, options: Annotated[ListOptions, Query()]
    ) -> Reply:
        """What this visitor will want next; popular items if nothing is known about them."""
        _check_explain(options, releases.for_session(session_id))
        try:
            history = await sessions.history(session_id)
        except RedisUnavailable, RedisUnsuitable:
            query = options.query([], options.k)
            return lists.fall_back(releases.for_session(session_id), query, "redis")
        recommender = releases.for_session(session_id)
        query = options.query(clicks_in(history, recommender), options.k)
        return await lists.recommend(recommender, query)

    @router.post("/recommendations", response_model=RankedList)
    async def recommend_for_clicks(
        options: Annotated[ListOptions, Query()], body: schemas.ListRequest
    ) -> Reply:
        """The same from a list of clicks, storing nothing. The body overrides the query string."""
        only_in_url = options.model_fields_set - body.model_fields_set
        if only_in_url:
            body = body.model_copy(update={name: getattr(options, name) for name in only_in_url})
        _check_explain(body, releases.live)
        return await lists.recommend(releases.live, body.query(body.items, body.k))

    @router.get("/items/{item_id}/similar", response_model=RankedList)
    async def similar_items(item_id: RealText, options: Annotated[ListOptions, Query()]) -> Reply:
        """What visitors want after this one item."""
        _check_explain(options, releases.live)
        return await lists.recommend(releases.live, options.query([item_id], options.k))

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
            {"item_id": item_id, "type": kind, "timestamp": from_microseconds(microseconds)}
            for microseconds, item_id, kind in await worker.sessions.history(session_id)
        ]
        return {"events": events}

    @router.patch(
        "/items",
        response_model=schemas.StockReceipt,
        responses={409: {"model": schemas.Problem, "description": "Too many items are set."}},
    )
    async def set_availability(body: Annotated[schemas.StockChanges, Body()]) -> Reply:
        """Mark items sold out or back in stock, for every worker and every later model."""
        changes = {change.item_id: change.available for change in body}
        await worker.stock.change(changes)
        return {"updated": len(changes)}

    return router


def _check_explain(options: EventOptions | ListOptions, recommender: Recommender) -> None:
    """Refused here, before anything is stored or shares a batch."""
    if options.explain and not recommender.can_explain:
        model = recommender.manifest.model
        raise invalid(f"Only a corgi model can explain, and this is {model}", "query", "explain")


def _to_store(event: schemas.Event) -> NewEvent:
    microseconds = to_microseconds(event.timestamp) if event.timestamp else None
    return NewEvent(event.item_id, event.type, microseconds, event.event_id)
