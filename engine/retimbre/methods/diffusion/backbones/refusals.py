"""What a failed request to the model hub means: whether to try again, when, and what to tell the user."""

import re
from dataclasses import dataclass
from http import HTTPStatus

from retimbre.methods.libraries import first_line

_WAIT = "Wait some minutes"


@dataclass(eq=False)
class Refusal(Exception):
    """`wait_s` is the least pause before another try, or None if that would be no use."""

    reason: str
    cure: str = "Check the connection"
    wait_s: int | None = 0


def refusal_of(error: Exception) -> Refusal:
    from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

    if isinstance(error, OfflineModeIsEnabled):
        return Refusal("HF_HUB_OFFLINE forbids it", "Unset that", None)
    if not isinstance(error, HfHubHTTPError):
        return Refusal(first_line(error))
    status, headers = error.response.status_code, error.response.headers
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return Refusal(f"the hub, or a proxy, refuses access ({status})", "Check HF_TOKEN and your proxy", None)
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        reset = re.search(r"\br=0;\s*t=(\d+)", headers.get("RateLimit", ""))
        wait_s = _seconds(reset[1] if reset else headers.get("Retry-After", ""))
        return Refusal(f"the hub has had too many requests from this network ({status})", _WAIT, wait_s)
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.REQUEST_TIMEOUT:
        return Refusal(f"the hub is out of service ({status})", _WAIT, _seconds(headers.get("Retry-After", "")))
    return Refusal(f"the hub does not serve it ({status})", "Check HF_ENDPOINT and your proxy", None)


def _seconds(header: str) -> int:
    """Retry-After may be a date, which the usual pause then stands in for."""
    return int(header) if header.isdecimal() else 0
