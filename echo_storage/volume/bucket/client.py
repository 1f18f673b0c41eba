"""Sending requests to a bucket, and trying them again within bounds."""

import contextlib
import logging
import os
import random
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from echo_storage.errors import ConfigError, import_extra
from echo_storage.volume.bucket.failures import (
    Absent,
    Changed,
    PastTheEnd,
    Unanswered,
    meaning_of,
    summary,
    unavailable,
)

log = logging.getLogger("echo_storage")

RETRY_SECONDS = 15.0
AT_ONCE = 32  # How many requests one call may have under way.
_TRIES = 8
_TURN_SECONDS = 10
_TIMEOUTS = {"connect_timeout": "5s", "timeout": "600s"}
# The options that obstore wants as `client_options`. The others are its `config`.
_TRANSPORT_OPTION = re.compile(
    r"allow_|default_content|default_headers|http|pool_|proxy_|root_|randomize_|user_agent|.*timeout"
)

_clients: dict[str, "Client"] = {}
_first_pid: int | None = None

_Result = TypeVar("_Result")


class CachedRead(NamedTuple):
    data: bytes
    read_at: float


class Client:
    """One bucket, and what this process has learnt about it.

    obstore's own retries are off: it would send a conditional put again without asking whether it had landed.
    """

    def __init__(self, bucket: str, options: Mapping[str, Any]) -> None:
        self._bucket = bucket
        self._options = options
        self._errors = import_extra("obstore.exceptions", "s3")
        self._stores_by_wait: dict[str, Any] = {}
        self._key_locks = weakref.WeakValueDictionary[str, Any]()
        self._key_locks_guard = threading.Lock()
        self.honours_conditions = False
        self.is_versioned = False
        self.constants: dict[str, CachedRead] = {}

    def once(self, request: Callable[[Any], _Result], *, wait: str = "10s") -> _Result:
        """Call `request` with an obstore store, which waits for an answer for as long as `wait`."""
        store = self._store(wait)
        try:
            return request(store)
        except (FileNotFoundError, self._errors.BaseError) as error:
            failure = meaning_of(error, self._errors)
            if not isinstance(failure, Absent | Changed | PastTheEnd):
                _log(error)
            raise failure from None

    def retried(self, request: Callable[[Any], _Result], *, conditional: bool = False) -> _Result:
        """Like `once`, for a request that does no harm twice. Only a `conditional` one can raise `Changed`."""
        for _ in tries():
            try:
                return self.once(request)
            except Unanswered:
                continue
            except Changed:
                if conditional:
                    raise
        raise unavailable()

    @contextlib.contextmanager
    def turn(self, path: str) -> Iterator[None]:
        """Let this process's writers of one key go one by one. It only saves requests, so it is not waited for long."""
        with self._key_locks_guard:
            lock = self._key_locks.setdefault(path, threading.RLock())
        acquired = lock.acquire(timeout=_TURN_SECONDS)
        try:
            yield
        finally:
            if acquired:
                lock.release()

    def _store(self, wait: str) -> Any:
        _refuse_forked_process()
        if wait not in self._stores_by_wait:
            self._stores_by_wait[wait] = self._new_store(wait)
        return self._stores_by_wait[wait]

    def _new_store(self, wait: str) -> Any:
        transport = {name: value for name, value in self._options.items() if _TRANSPORT_OPTION.match(name)}
        config = {name: value for name, value in self._options.items() if name not in transport}
        credential_provider = config.pop("credential_provider", None)
        try:
            return import_extra("obstore.store", "s3").S3Store(
                self._bucket,
                credential_provider=credential_provider,
                config=config | {"conditional_put": "etag"},
                client_options=_TIMEOUTS | {"read_timeout": wait} | transport,
                retry_config={"max_retries": 0},
            )
        except (self._errors.BaseError, TypeError, ValueError) as error:
            _log(error)
            raise ConfigError("storage.options has an unknown key or a bad value. See the log.") from None


def connect(bucket: str, options: Mapping[str, Any]) -> Client:
    """One client for each setting, so that stores built per request share connections."""
    given = {name: value for name, value in sorted(options.items()) if value is not None}
    setting = repr((bucket, given))
    if setting not in _clients:
        is_plain_http = str(given.get("endpoint")).startswith("http:")
        if is_plain_http and str(given.get("allow_http")).lower() != "true":
            raise ConfigError("storage.options has an http:// endpoint. Use https://, or set allow_http.")
        # YAML reads an access key of digits as a number.
        as_text = {name: str(value) for name, value in given.items() if type(value) is int}
        _clients[setting] = Client(bucket, given | as_text)
    return _clients[setting]


def tries(*, seconds: float | None = None, most: float = _TRIES, longest_pause: float = 2.0) -> Iterator[int]:
    """Count from 0, with growing random pauses, until the tries or the time run out."""
    deadline = time.monotonic() + (RETRY_SECONDS if seconds is None else seconds)
    count = 0
    while True:
        yield count
        count += 1
        if count >= most or time.monotonic() > deadline:
            return
        pause = min(0.025 * 2 ** min(count, 10), longest_pause)
        time.sleep(random.uniform(0.2, 1) * pause)


def _refuse_forked_process() -> None:
    global _first_pid
    if _first_pid is None:
        _first_pid = os.getpid()
    if _first_pid != os.getpid():
        raise ConfigError("obstore hangs in a process forked after its first use. Fork earlier, or use spawn.")


def _log(error: Exception) -> None:
    log.warning("S3: %s", " ".join(summary(error).splitlines()))
