"""The console's routes."""

import asyncio
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import msgspec

from onplan.admin import export_log
from onplan.console import audit_query, inbox, record_page, records, runs, servers, sign_in, standing
from onplan.console.actions import Action
from onplan.console.page_context import PageContext
from onplan.console.rendering import STATIC, render, static_file
from onplan.console.sign_in import Viewer
from onplan.console.single_sign_on import CALLBACK_PATH, Return, SingleSignOn
from onplan.console.verification import Verification
from onplan.console.waiting import waiting_for
from onplan.core.errors import OnplanError, StoreError
from onplan.core.jsonvalue import JsonObject
from onplan.core.limits import MAX_CONSOLE_REQUEST_BYTES
from onplan.core.text.visible import visible
from onplan.server.gateway import Gateway
from onplan.server.rejected import Rejected
from onplan.server.web.request import HttpRequest
from onplan.store.index import AuditIndex, Search, SearchError

T = TypeVar("T")

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
}
_HTML = {**_HEADERS, "content-type": "text/html; charset=utf-8"}
_PAGES: dict[str, tuple[str, Callable[[PageContext], JsonObject]]] = {
    "/": ("inbox", inbox.inbox),
    "/hold": ("hold", inbox.hold_page),
    "/approvals": ("approvals", standing.approvals_page),
    "/runs": ("runs", runs.runs),
    "/run": ("run", runs.run_page),
    "/audit": ("audit", records.audit_page),
    "/record": ("record", record_page.record_page),
}
_SIGN_IN_PAGES = ("/sign-in", CALLBACK_PATH)
_GETS = {*_PAGES, *STATIC, *_SIGN_IN_PAGES, "/servers", "/pulse", "/export", "/hold.json"}
_POSTS = {"/sign-in", "/sign-in/begin", "/sign-out", "/verify", "/act"}
_HOLD_LINK = "/holds/"
_PAGES_AT_ONCE = 3
_INDEX_TIMEOUT_SECONDS = 0.15
_UNWATCHED_SECONDS = 60


class _Credentials(msgspec.Struct):
    key: str | None = None
    link: str | None = None
    returned: Return | None = None
    companion: sign_in.Companion | None = None


class Console:
    """Answers the console's requests. Pages are built on threads, a few at a time, so that calls do not wait."""

    def __init__(self, gateway: Gateway, alone: bool) -> None:
        """With `alone`, the process carries no calls, and runs the servers only while a person has their page open."""
        self._gateway = gateway
        self._alone = alone
        self._installation = installation = gateway.installation
        self._index = AuditIndex(installation.config.state_dir, installation.store)
        self._verification = Verification(installation, gateway.text_for_caller)
        self._single_sign_on = SingleSignOn(installation, gateway.providers)
        self._page_slots = asyncio.Semaphore(_PAGES_AT_ONCE)
        self._watched = 0.0
        if alone:
            gateway.periodic_jobs.append(self._release_unwatched_servers)

    async def answer(self, request: HttpRequest) -> bool:
        path, query = request.path, request.query
        if path.startswith(_HOLD_LINK):
            path, query = "/hold", {**query, "id": path.removeprefix(_HOLD_LINK)}
        if request.method == "GET" and path in _GETS:
            try:
                await self._get(request, path, query)
            except (Rejected, StoreError) as error:
                if request.streaming:
                    raise
                status = error.status if isinstance(error, Rejected) else 503
                message = str(error) if isinstance(error, Rejected) else self._gateway.text_for_caller(error)
                request.send(status, render("problem", request.path, {"message": message}), _HTML)
        elif request.method == "POST" and path in _POSTS:
            await self._post(request)
        else:
            return False
        return True

    async def close(self) -> None:
        await asyncio.to_thread(self._verification.close)
        await asyncio.to_thread(self._index.close)

    async def _get(self, request: HttpRequest, path: str, query: dict[str, str]) -> None:
        if path in STATIC:
            request.send(200, static_file(path), {**_HEADERS, "content-type": STATIC[path]})
        elif path in _SIGN_IN_PAGES or (viewer := await self._viewer_of(request)) is None:
            html = render("sign_in", request.path, {"single_sign_on": self._single_sign_on.is_offered})
            request.send(200 if path in _SIGN_IN_PAGES else 401, html, _HTML)
        elif path == "/pulse":
            request.reply(200, await asyncio.to_thread(self._pulse, viewer), _HEADERS)
        elif path == "/export":
            await self._export(request, viewer, query)
        elif path == "/hold.json":
            hold = await self._with_context(
                viewer, query, lambda page: viewer.hold(page.tx, query.get("id", ""), page.now)
            )
            text = await asyncio.to_thread(json.dumps, {"tool": hold.tool, "arguments": hold.args})
            request.send(200, text.encode(), _download(f"{hold.id}.json", "application/json"))
        elif path == "/servers":
            self._watched = time.monotonic()
            server_set = self._gateway.pools.servers_visible_to(viewer.tenant)
            status = await servers.read_status(server_set, self._gateway.refused_edit)
            await self._page(request, viewer, query, "servers", lambda page: servers.servers_page(page, status))
        else:
            if path == "/audit":
                self._verification.start_if_stale()
            await self._page(request, viewer, query, *_PAGES[path])

    async def _post(self, request: HttpRequest) -> None:
        installation, data = self._installation, await request.body(_small_body())
        if request.path == "/sign-in/begin":
            request.reply(200, await self._single_sign_on.begin(request.headers.get("host", "")), _HEADERS)
            return
        if request.path == "/sign-in":
            given = _decoded(data, _Credentials)
            signed_in, proof = await self._sign_in(given)
            signed_in = msgspec.structs.replace(signed_in, companion=given.companion)
            request.reply(200, {"proof": proof}, {**_HEADERS, **sign_in.cookie(installation, request, signed_in)})
            return
        viewer = await self._viewer_of(request)
        if viewer is None:
            raise Rejected(401, "You are signed out. Reload the page, and sign in.")
        sign_in.require_same_viewer(viewer, request)
        if request.path == "/sign-out":  # needs no proof, so that a browser which has lost it can start over
            await installation.write(lambda tx: sign_in.sign_out(tx, viewer))
            request.reply(200, {}, {**_HEADERS, **sign_in.cookie(installation, request, None)})
            return
        sign_in.require_proof(viewer, request)
        if request.path == "/verify":
            self._verification.start()
            request.reply(200, {}, _HEADERS)
            return
        action: Action = _decoded(data, Action)  # type: ignore[arg-type]
        try:
            done = await installation.write(lambda tx: action.run(installation, tx, viewer))
        except OnplanError as error:
            status = 503 if isinstance(error, StoreError) else 409
            raise Rejected(status, visible(self._gateway.text_for_caller(error))) from None
        request.reply(200, {"message": visible(done.message), "denied": done.denied}, _HEADERS)

    async def _viewer_of(self, request: HttpRequest) -> Viewer | None:
        return await asyncio.to_thread(sign_in.viewer_of, self._installation, request)

    async def _sign_in(self, given: _Credentials) -> tuple[Viewer, str]:
        installation = self._installation
        if given.returned is None:
            return await installation.write(
                lambda tx: sign_in.sign_in(installation, tx, key=given.key, link=given.link)
            )
        person, aliases, attempt = await self._single_sign_on.finish(given.returned)
        return await installation.write(lambda tx: sign_in.sign_in_person(installation, tx, person, aliases, attempt))

    def _pulse(self, viewer: Viewer) -> JsonObject:
        """A page polls this every second. When `beat` changes, the page is out of date."""
        size, waiting = self._installation.store.peek(
            lambda tx: (tx.log.size(), waiting_for(self._installation, tx, viewer, time.time()))
        )
        check = self._verification
        if viewer.tenant:  # it must stand still while only other tenants work
            log = f"{self._latest_record(viewer.tenant)}.{check.reached is None}"
        else:
            log = f"{size}.{self._index.batches}.{check.reached}"
        beat = f"{log}.{waiting.count}.{len(waiting.others)}.{check.finding and check.finding.at}"
        return {"beat": beat, "waiting": waiting.count, "viewer": viewer.identity, "name": visible(viewer.name)}

    def _latest_record(self, tenant: str) -> int | str | None:
        self._index.catch_up(_INDEX_TIMEOUT_SECONDS)
        with self._index.read() as index:
            found = index.find(Search({}).within(tenant), 1)
        return self._installation.keys.record_ids.shown_to(tenant, found[0]) if found else None

    async def _page(
        self,
        request: HttpRequest,
        viewer: Viewer,
        query: dict[str, str],
        template: str,
        build: Callable[[PageContext], JsonObject],
    ) -> None:
        shown_id = partial(self._installation.keys.record_ids.shown_to, viewer.tenant)

        def rendered(page: PageContext) -> bytes:
            frame = {
                "page": template,
                "viewer": viewer,
                "alone": self._alone,
                "waiting": waiting_for(self._installation, page.tx, viewer, page.now).count,
                "observing": not self._installation.config.settings.enforce,
                "observed": () if viewer.tenant else self._installation.config.settings.observe,
                "observes_some": bool(self._installation.config.settings.observe),
                "size": page.index.size,
                "unindexed": page.index.missing(),
                "paged": "last" in query,
            }
            content = build(page)
            if template == "audit":
                content["verified"] = self._verification.seen_by(page, content.get("rows", ()))
            return render(template, request.path, frame | content, shown_id)

        request.send(200, await self._with_context(viewer, query, rendered), _HTML)

    async def _with_context(self, viewer: Viewer, query: dict[str, str], work: Callable[[PageContext], T]) -> T:
        def read() -> T:
            self._index.catch_up(_INDEX_TIMEOUT_SECONDS)
            with self._index.read() as index, self._installation.store.read() as tx:
                try:
                    return work(PageContext(self._installation, viewer, query, tx, index, time.time()))
                except SearchError as error:
                    raise Rejected(400, str(error)) from None

        async with self._page_slots:
            return await asyncio.to_thread(read)

    async def _export(self, request: HttpRequest, viewer: Viewer, query: dict[str, str]) -> None:
        kind: export_log.Format = "csv" if query.get("format") == "csv" else "jsonl"
        search = await self._with_context(viewer, query, audit_query.search_of)
        if not search.is_everything:  # an incomplete index would lose records
            await asyncio.to_thread(self._index.catch_up, None)
        pieces: Iterator[bytes] = records.exported(self._installation, self._index, viewer, search, kind)
        media = "text/csv; charset=utf-8" if kind == "csv" else "application/jsonl"
        request.begin_stream(_download(f"onplan-audit.{kind}", media))
        while not request.disconnected.done() and (piece := await asyncio.to_thread(next, pieces, None)) is not None:
            await request.write(piece)
        await request.write(b"", last=True)

    def _release_unwatched_servers(self) -> None:
        if time.monotonic() - self._watched > _UNWATCHED_SECONDS:
            self._gateway.pools.release_shared()


def _download(name: str, media: str) -> dict[str, str]:
    return {**_HEADERS, "content-type": media, "content-disposition": f'attachment; filename="{name}"'}


def _small_body() -> Callable[[int], None]:
    size = 0

    def reserve(more: int) -> None:
        nonlocal size
        if (size := size + more) > MAX_CONSOLE_REQUEST_BYTES:
            raise Rejected(413, f"The request is larger than {MAX_CONSOLE_REQUEST_BYTES:,} bytes. Write less.")

    return reserve


def _decoded(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (ValueError, RecursionError) as error:
        raise Rejected(400, f"The request is refused: {visible(str(error)[:300])}. Reload the page.") from None
