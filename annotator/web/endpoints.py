"""Makes a view an endpoint of the API. Its signature says what it takes and answers, to the server and to OpenAPI."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from http import HTTPStatus
from typing import Any, get_type_hints

from flask import Response, request
from pydantic import BaseModel, TypeAdapter

from annotator.schema import query_fields
from annotator.web import current


@dataclass(frozen=True)
class Signature:
    queries: tuple[type[BaseModel], ...]
    body: Any
    answer: Any  # a type, or a media type
    form: type[BaseModel] | None


class Started(BaseModel):
    """The work goes on in a job, and the status is 202."""

    job: int


def endpoint(
    *, reads: tuple[type[BaseModel], ...] = (), form: type[BaseModel] | None = None, media_type: str | None = None
) -> Callable[[Callable[..., Any]], Callable[..., Response]]:
    """Hand a view its `frame` and its parsed `query` and `body`, and send what it returns as JSON.

    A view that reads its query or its `form` itself says so, and one with a `media_type` returns a `Response`.
    """

    def decorate(view: Callable[..., Any]) -> Callable[..., Response]:
        hints = get_type_hints(view, include_extras=True)
        query, body = hints.get("query"), TypeAdapter(hints["body"]) if "body" in hints else None
        answer = None if media_type else TypeAdapter(hints["return"])

        @wraps(view)
        def respond(**arguments: Any) -> Any:
            if "frame_id" in arguments:  # First, so that whoever may not see the frame learns nothing else.
                within = current.dataset(arguments.pop("name")) if "name" in arguments else None
                arguments["frame"] = current.frame(arguments.pop("frame_id"), within)
            if query:
                arguments["query"] = query.model_validate(query_fields(query, request.args.to_dict(flat=False)))
            if body:
                arguments["body"] = body.validate_json(request.get_data())
            result = view(**arguments)
            if not answer:
                return result
            status = HTTPStatus.ACCEPTED if isinstance(result, Started) else HTTPStatus.OK
            return Response(answer.dump_json(result), status, mimetype="application/json")

        queries = (query, *reads) if query else reads
        vars(respond)["signature"] = Signature(queries, hints.get("body"), media_type or hints["return"], form)
        return respond

    return decorate
