"""The routes. A request is handled from its last byte to its answer with no other in between."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from streamlearn.errors import StreamlearnError
from streamlearn.phrases import finite
from streamlearn.serving.answering import Answering
from streamlearn.serving.bodies import MalformedError, parse_explain, parse_restore, unmarked
from streamlearn.serving.guards import Guards, RefusedError
from streamlearn.serving.live import LiveModel, UnavailableError
from streamlearn.serving.metrics import MEDIA_TYPE, Metrics
from streamlearn.serving.watching import Watched
from streamlearn.store.restoring import versions

_STATUSES = {MalformedError: 400, UnavailableError: 503}
_ROUTES = (
    "The routes are POST /predict, /learn and /restore, and GET /model, /versions, /health and "
    "/metrics."
)
_VERSION_HEADER = b"streamlearn-version"
_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=str).encode

# A handler takes the model and the body, and on /predict also the number of reasons to give.
Handler = Callable[..., Response]


class Routes:
    def __init__(self, served: LiveModel | Watched, guards: Guards):
        self._served, self._guards, self._metrics = served, guards, Metrics()

    def app(self) -> Starlette:
        routes = [
            self._route("POST", "/predict", self._predict),
            self._route("POST", "/learn", self._learn),
            self._route("POST", "/restore", self._restore),
            self._route("GET", "/model", lambda model, _: _json(model.describe())),
            self._route("GET", "/versions", self._versions),
            self._route("GET", "/health", self._health, is_private=False),
            self._route("GET", "/metrics", self._report),
        ]
        app = Starlette(routes=routes, exception_handlers={HTTPException: _no_such_route})
        app.router.redirect_slashes = False
        return app

    def _answering(self) -> Answering:
        return self._served.current if isinstance(self._served, Watched) else self._served

    def _predict(self, model: Answering, body: bytes, explain: int = 0) -> Response:
        answers = model.predict(body, explain)
        self._metrics.rows_predicted += len(answers) if isinstance(answers, list) else 1
        return _json(answers)

    def _learn(self, model: Answering, body: bytes) -> Response:
        counts = _live(model).learn(body)
        self._metrics.rows_accepted += counts["accepted"]
        return _json(counts)

    def _restore(self, model: Answering, body: bytes) -> Response:
        return _json(_live(model).restore(*parse_restore(body)))

    def _versions(self, _: Answering, __: bytes) -> Response:
        return _json({"versions": versions(self._served.path)})

    def _health(self, model: Answering, _: bytes) -> Response:
        if isinstance(model, LiveModel) and model.trouble:
            return _json({"status": "cannot save"}, 503)
        return _json({"status": "ok"})

    def _report(self, model: Answering, _: bytes) -> Response:
        served = self._served
        if isinstance(served, LiveModel):
            more = {"checkpoints_total": served.checkpoints, "restores_total": served.restores}
        else:
            more = {"reloads_total": served.reloads, "reload_failures_total": served.failures}
        return Response(self._metrics.text(model, more), media_type=MEDIA_TYPE)

    def _route(self, method: str, path: str, handle: Handler, is_private: bool = True) -> Route:
        endpoint = _Endpoint(path, handle, self._answering, is_private, self._guards, self._metrics)
        return Route(path, endpoint, methods=[method])


@dataclass(frozen=True)
class _Endpoint:
    """One route as a bare ASGI app, since Starlette's wrappers take longer than a prediction."""

    path: str
    handle: Handler
    answering: Callable[[], Answering]
    is_private: bool
    guards: Guards
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, headers, body = time.perf_counter(), dict(scope["headers"]), b""
        model = None
        try:
            self.guards.check_sender(headers, self.is_private)
            if scope["method"] == "POST":
                self.guards.check_body(headers)
                body = unmarked(await _body(receive, self.guards))
            # Another thread may take up a new file, so the model is picked once.
            model = self.answering()
            if scope["query_string"] and self.path == "/predict":
                response = self.handle(model, body, parse_explain(scope["query_string"]))
            else:
                response = self.handle(model, body)
        except RefusedError as error:
            response = _json({"error": str(error)}, error.status, error.headers)
        except StreamlearnError as error:
            response = _json({"error": str(error)}, _STATUSES.get(type(error), 422))
        except OSError as error:
            response = _json({"error": f"{error.filename}: {error.strerror}."}, 503)
        if model and self.is_private:
            response.raw_headers.append((_VERSION_HEADER, b"%d" % model.version))
        self.metrics.count_request(self.path, response.status_code, time.perf_counter() - started)
        await response(scope, receive, send)


def _live(model: Answering) -> LiveModel:
    if not isinstance(model, LiveModel):
        raise RefusedError(403, "This server is read-only. Start it with --learn.")
    return model


async def _body(receive: Receive, guards: Guards) -> bytes:
    """Read a request's body, checking its size as it comes, since a chunked one states none."""
    parts, size = [], 0
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise RefusedError(400, "The client left before the body ended.")
        parts.append(part := message.get("body", b""))
        guards.check_size(size := size + len(part))
        if not message.get("more_body"):
            return b"".join(parts)


async def _no_such_route(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return _json({"error": f"{error.detail}. {_ROUTES}"}, error.status_code, error.headers)


def _json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    try:
        text = _encode(value)
    except ValueError:
        text = _encode(finite(value))
    return Response(text, status, headers, "application/json")
