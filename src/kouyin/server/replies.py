"""Every reply is JSON, and every refusal is an `error` result."""

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from kouyin.errors import KouyinError, UsageError
from kouyin.result import Result, to_json


class Reply(JSONResponse):
    def render(self, content: object) -> bytes:
        return to_json(content).encode()


def failure(error: Exception) -> tuple[int, Result]:
    """The HTTP status and the result that explain an exception."""
    match error:
        case HTTPException():
            status, message = error.status_code, error.detail
        case RequestValidationError() | ValidationError():
            status = 400
            message = "; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors())
            message += ". /docs lists the options."
        case KouyinError():
            status, message = 400 if isinstance(error, UsageError) else 500, str(error)
        case _:
            status, message = 500, "the server failed: its log has the cause"
    return status, Result(status="error", message=message)


def refusal(error: Exception) -> Reply:
    status, result = failure(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    return Reply(result.to_dict(), status, headers)
