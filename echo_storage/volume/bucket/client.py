"""Requests to a bucket: retried within bounds, with errors that name no bucket, host or key."""

import contextlib
import logging
import os
import random
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from echo_storage.errors import AccessDeniedError, BackendError, ConfigError, InvalidPathError, import_extra

log = logging.getLogger("echo_storage")

RETRY_SECONDS = 15.0
_TRIES = 8
_TRANSPORT = re.compile(r"allow_|default_(content|headers)|http|pool_|proxy_|r(oot|andomize)_|user_agent|.*timeout")
_TIMEOUTS = {"connect_timeout": "5s", "timeout": "600s"}
_STATUS = re.compile(r"Error performing \w+ \S+ in \S+ - Server returned non-2xx status code: (\d+)")

_clients: dict[str, "Client"] = {}
_used_by: dict[str, int] = {}

_Result = TypeVar("_Result")


class Absent(Exception):
    """No such object."""


class Changed(Exception):
    """A condition failed (412), or raced with another request (409)."""


class PastTheEnd(BackendError):
    """A range starts after the object's last byte."""


class Unanswered(Exception):
    """The request may or may not have been carried out."""


class Declined(Unanswered):
    """The service asked for the request to be sent again later."""


class Client:
    """obstore's own retries are off: it would send a conditional put again without asking whether it had landed."""

    def __init__(self, bucket: str, options: Mapping[str, Any]) -> None:
        self._bucket, self._options = bucket, options
        self._stores: dict[str, Any] = {}
        self._turns, self._guard = weakref.WeakValueDictionary[str, Any](), threading.Lock()
        self._errors = import_extra("obstore.exceptions", "s3")
        self.honours_conditions = False
        self.remembered: dict[str, tuple[float, bytes]] = {}

    def once(self, request: Callable[[Any], _Result], *, wait: str = "10s") -> _Result:
        """One try, which may go without an answer for as long as `wait`."""
        store, errors = self._store(wait), self._errors
        try:
            return request(store)
        except FileNotFoundError:
            raise Absent from None
        except (errors.AlreadyExistsError, errors.PreconditionError):
            raise Changed from None
        except (errors.PermissionDeniedError, errors.UnauthenticatedError) as error:
            _log(error)
            raise AccessDeniedError("The storage service refused access. The host must check its keys.") from None
        except errors.BaseError as error:
            status = int(found[1]) if (found := _STATUS.search(str(error))) else 0
            if status == 404:
                raise Absent from None
            if status == 416:
                raise PastTheEnd("The storage service refused a range. Try again.") from None
            _log(error)
            if "<Code>KeyTooLong" in str(error):
                raise InvalidPathError("The storage service does not accept so long a name. Shorten it.") from None
            if 300 <= status < 500 and status not in (408, 409, 429):
                raise BackendError(f"The storage service refused the request ({status}). Tell the host.") from None
            raise (Declined if status in (409, 429, 503) else Unanswered) from None

    def retried(self, request: Callable[[Any], _Result], *, conditional: bool = False) -> _Result:
        """For a request that does no harm twice. Only a `conditional` one can fail its condition."""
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
        with self._guard:
            lock = self._turns.setdefault(path, threading.RLock())
        held = lock.acquire(timeout=10)
        try:
            yield
        finally:
            if held:
                lock.release()

    def _store(self, wait: str) -> Any:
        if _used_by.setdefault("process", os.getpid()) != os.getpid():
            raise ConfigError("obstore hangs in a process forked after its first use. Fork earlier, or use spawn.")
        if wait not in self._stores:
            transport = {name: value for name, value in self._options.items() if _TRANSPORT.match(name)}
            config = {name: value for name, value in self._options.items() if name not in transport}
            try:
                self._stores[wait] = import_extra("obstore.store", "s3").S3Store(
                    self._bucket,
                    credential_provider=config.pop("credential_provider", None),
                    config=config | {"conditional_put": "etag"},
                    client_options=_TIMEOUTS | {"read_timeout": wait} | transport,
                    retry_config={"max_retries": 0},
                )
            except (self._errors.BaseError, TypeError, ValueError) as error:
                _log(error)
                raise ConfigError("storage.options has an unknown key or a bad value. See the log.") from None
        return self._stores[wait]


def connect(bucket: str, options: Mapping[str, Any]) -> Client:
    """One client for each setting, so that stores built per request share connections."""
    given = {name: each for name, each in sorted(options.items()) if each is not None}
    if (key := repr((bucket, given))) not in _clients:
        if str(given.get("endpoint")).startswith("http:") and str(given.get("allow_http")).lower() != "true":
            raise ConfigError("storage.options has an http:// endpoint. Use https://, or set allow_http.")
        # YAML reads a key of digits as a number.
        _clients[key] = Client(bucket, {name: str(each) if type(each) is int else each for name, each in given.items()})
    return _clients[key]


def tries(seconds: float | None = None, most: float = _TRIES, longest: float = 2.0) -> Iterator[int]:
    """Counts, with growing random pauses, until the tries or the time run out."""
    deadline, count = time.monotonic() + (RETRY_SECONDS if seconds is None else seconds), 0
    while True:
        yield count
        if (count := count + 1) >= most or time.monotonic() > deadline:
            return
        time.sleep(random.uniform(0.2, 1) * min(0.025 * 2 ** min(count, 10), longest))


def unavailable() -> BackendError:
    return BackendError("The storage service is not answering. Try again later.")


def _log(error: Exception) -> None:
    log.warning("S3: %s", str(error).partition("\n")[0])
