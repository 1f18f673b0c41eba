"""What a failed request means: whether it may pass, and what to tell a caller without naming a bucket, host or key."""

import re
from types import ModuleType

from echo_storage.errors import AccessDeniedError, BackendError, ConfigError, InvalidPathError, StorageError

# obstore has a type for only a few failures, so the rest is read from its messages.
# They also quote the key, which cannot pass for this pattern because no key has two slashes in a row.
_REQUEST = re.compile(r"Error performing \w+ https?://\S+ in \S+ - (?P<outcome>.*)", re.DOTALL)
_STATUS = re.compile(r"Server returned non-2xx status code: (\d+)")
_CODE = re.compile(r"<Code>(\w+)</Code>")
_REFUSED_DELETE = re.compile(r"Generic S3 error: DeleteObjects request failed .*\(code: (\w+)\)\Z", re.DOTALL)
_NOT_S3 = re.compile(r"Generic S3 error: (Unable to extract metadata|Got invalid \w+ response)")
_TLS_FAILURE = re.compile(r"error: (InvalidCertificate|InvalidMessage|PeerIncompatible)\(")

_BUSY_STATUSES = {409, 429, 503}
_BUSY_CODES = {"SlowDown", "ServiceUnavailable", "OperationAborted"}
_PASSING_CODES = {"InternalError", "RequestTimeout"}
_LASTING_SERVER_STATUSES = {501, 505, 506, 508, 510, 511}


class Absent(Exception):
    """There is no such object."""


class Changed(Exception):
    """The object is not the one that was expected."""


class Raced(Changed):
    """The request collided with another (409), so its condition was never tested."""


class Unanswered(Exception):
    """The request may or may not have been carried out."""


class Declined(Unanswered):
    """The service asked for the request to be sent again later."""


class PastTheEnd(BackendError):
    """A range starts after the object's last byte."""


class Unlistable(BackendError):
    """A listing holds a key that obstore cannot represent, which spoils all of it."""


def unavailable() -> StorageError:
    return BackendError("The storage service is not answering. Try again later.")


def no_bucket() -> StorageError:
    return ConfigError("The bucket of storage.url does not exist. The host must create it.")


def summary(error: Exception) -> str:
    """obstore's message, without the dump that follows it."""
    return str(error).partition("\n\nDebug source:")[0]


def meaning_of(error: Exception, obstore_errors: ModuleType) -> Exception:
    """The exception to raise for one of obstore's. Only a failure that waiting may mend is `Unanswered`."""
    message = summary(error)
    if isinstance(error, obstore_errors.InvalidPathError):
        return Unlistable(
            "Another program stored a name here that is no valid path, so this folder cannot be listed or searched. "
            "Tell the host, whose log has the name."
        )
    if refused := _REFUSED_DELETE.match(message):
        return _meaning_of_refused_delete(refused[1])
    if _NOT_S3.match(message):
        return BackendError("The storage service's answer is not that of S3. The host must check its endpoint.")

    request = _REQUEST.search(message)
    outcome = request["outcome"] if request else ""
    if outcome.startswith("Received redirect"):
        return _wrong_region()
    if outcome.startswith("HTTP error") and _TLS_FAILURE.search(str(error)):
        return BackendError("No secure connection to the storage service can be made. The host must check its TLS.")

    status = _STATUS.match(outcome)
    code = _CODE.search(outcome)
    if code and code[1] == "NoSuchBucket":
        return no_bucket()
    if isinstance(error, FileNotFoundError):
        return Absent()
    if isinstance(error, obstore_errors.AlreadyExistsError | obstore_errors.PreconditionError):
        return Raced() if status and status[1] == "409" else Changed()
    if isinstance(error, obstore_errors.PermissionDeniedError | obstore_errors.UnauthenticatedError):
        return _access_denied()
    if status is None:
        return Unanswered()
    return _meaning_of_status(int(status[1]), code[1] if code else "")


def _meaning_of_status(status: int, code: str) -> Exception:
    if status in _BUSY_STATUSES or code in _BUSY_CODES:
        return Declined()
    if status == 408 or code in _PASSING_CODES:
        return Unanswered()
    if status in (301, 307, 308):
        return _wrong_region()
    if status in (401, 403):
        return _access_denied()
    if status == 404:  # Of a listing, which is empty and not missing as long as the bucket is there.
        return Absent() if code == "NoSuchKey" else no_bucket()
    if status == 416:
        return PastTheEnd("The storage service refused a range. Try again.")
    if status == 507:
        return BackendError("The storage service is full. Tell the host.")
    if code.startswith("KeyTooLong"):
        return InvalidPathError("The storage service does not accept so long a name. Shorten it.")
    if status < 500 or status in _LASTING_SERVER_STATUSES:
        return BackendError(f"The storage service refused the request ({status}). Tell the host.")
    return Unanswered()


def _meaning_of_refused_delete(code: str) -> Exception:
    """A delete is answered with 200, and the outcome for its key is in the body."""
    if code in _BUSY_CODES:
        return Declined()
    if code in _PASSING_CODES:
        return Unanswered()
    if code == "NoSuchKey":
        return Absent()
    if code == "NoSuchBucket":
        return no_bucket()
    if code == "AccessDenied":
        return AccessDeniedError("The storage service refused to delete. The host's keys need that right.")
    return BackendError(f"The storage service refused to delete ({code}). Tell the host.")


def _access_denied() -> StorageError:
    return AccessDeniedError("The storage service refused access. The host must check its keys.")


def _wrong_region() -> StorageError:
    return BackendError("The bucket is in another region or at another endpoint. The host must check storage.options.")
