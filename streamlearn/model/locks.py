"""Locks under which a model is whole, which a fork waits for."""

from __future__ import annotations

import os
import threading
import weakref

_LOCKS: weakref.WeakSet[threading.RLock] = weakref.WeakSet()
_REGISTER = threading.RLock()
_held: list[threading.RLock] = []


def new_lock() -> threading.RLock:
    """Make a lock that a fork waits for."""
    with _REGISTER:
        _LOCKS.add(lock := threading.RLock())
    return lock


def _hold_all() -> None:
    """Take every lock before a fork, lest the child inherit half a row and a held lock."""
    with _REGISTER:
        locks = sorted(_LOCKS, key=id)
    for lock in (*locks, _REGISTER):
        lock.acquire()
    _held.extend((*locks, _REGISTER))


def _release_all() -> None:
    locks, _held[:] = list(_held), []
    for lock in locks:
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)
