"""Starts the server, tends its model, and stops it."""

from __future__ import annotations

import asyncio
import contextlib
import importlib.util
import logging
import socket
import warnings
from typing import TYPE_CHECKING

from streamlearn.errors import DataWarning, StreamlearnError, UsageError
from streamlearn.serving.guards import Guards
from streamlearn.serving.live import LiveModel, live_model
from streamlearn.serving.options import ServeOptions
from streamlearn.serving.watching import Watched
from streamlearn.session.interrupts import handling_signals

if TYPE_CHECKING:
    import uvicorn

__all__ = ["ServeOptions", "serve_model"]

_WATCH_SECONDS, _SYNC_SECONDS = 0.2, 1.0
# A client that has stopped sending must not keep the server from its last save.
_GRACE_SECONDS = 5
_log = logging.getLogger("streamlearn")


def serve_model(options: ServeOptions) -> None:
    """Run until a signal to stop comes."""
    options.check()
    guards = Guards(options.token(), options.max_body)
    if not all(map(importlib.util.find_spec, ("starlette", "uvicorn", "prometheus_client"))):
        raise UsageError(
            "serve needs three more libraries: pip install starlette uvicorn prometheus-client. "
            "In a clone of streamlearn, pip install '.[serve]' does the same."
        )
    import uvicorn

    from streamlearn.serving.app import Routes

    with contextlib.ExitStack() as stack:
        served: LiveModel | Watched
        if options.learn:
            opening = live_model(
                options.model, options.reading, options.checkpoint_every, options.snapshots
            )
            served = stack.enter_context(opening)
        else:
            served = Watched(options.model)
        listener = stack.enter_context(listening(options.host, options.port))
        # What is wrong with a request is told to its client.
        stack.enter_context(warnings.catch_warnings(action="ignore", category=DataWarning))
        server = uvicorn.Server(configured(Routes(served, guards).app()))
        # A signal never breaks into a request.
        stack.enter_context(handling_signals(lambda *_: setattr(server, "should_exit", True)))
        host, port = listener.getsockname()[:2]
        address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        doing = f"{options.model} and learning" if options.learn else options.model
        _log.info(f"Serving {doing} at {address}")
        with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
            runner.run(_run(server, listener, served))


def configured(app: object) -> uvicorn.Config:
    import uvicorn

    return uvicorn.Config(
        app,  # type: ignore[arg-type]
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )


def listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise StreamlearnError(
            f"Cannot listen on {host}, port {port}: {cause}. See --host and --port."
        ) from None
    # Connections inherit this. Without it, each answer's body would wait 40 ms behind its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _run(
    server: uvicorn.Server, listener: socket.socket, served: LiveModel | Watched
) -> None:
    serving = asyncio.create_task(server.serve([listener]))
    seconds = _WATCH_SECONDS if isinstance(served, Watched) else _SYNC_SECONDS
    while not (await asyncio.wait([serving], timeout=seconds))[0]:
        if isinstance(served, Watched):
            await asyncio.to_thread(served.tend)
        else:
            served.tend()
    await serving
