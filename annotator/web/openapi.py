"""The HTTP API's description, made from the models that check its requests. A test holds it against the server."""

import re
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from flask import Blueprint, current_app
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, TypeAdapter, create_model

from annotator.curation import edits
from annotator.db.filters import QUANTITIES, Filter
from annotator.exporting.selection import Selection
from annotator.importing.options import Options
from annotator.labelling.schemas import Save, SentPupil
from annotator.web import api, grid, recordings, schemas, sheets
from annotator.web.access import needs

blueprint = Blueprint("openapi", __name__)
_ARGUMENT = re.compile(r"<(?:(int)[^:]*:)?(\w+)>")
_TEXT, _TEXTS = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
# Fields that are sent as text, and parsed into something else.
_AS_SENT = {**dict.fromkeys((*QUANTITIES, "range", "split"), _TEXT), "regions": _TEXTS, "attributes": _TEXTS}


@dataclass(frozen=True)
class _Route:
    summary: str
    answer: Any  # a type, or a media type
    query: tuple[type[BaseModel], ...] = ()
    body: Any = None


_SAVES = create_model("Saves", __base__=api.Saves, saves=(list[Save], ...))
_ROUTES = {
    "auth.describe_session": _Route("Who is asking", schemas.Session),
    "openapi.description": _Route("This description", dict[str, Any]),
    "api.datasets": _Route("The user's datasets", schemas.Datasets),
    "api.status": _Route("A dataset's counts and model, and the user's pace", schemas.Status),
    "api.queue": _Route("Leases the next frames to label", schemas.FrameDetails, (api.QueueParameters,)),
    "api.review": _Route("Leases the next labels to review", schemas.FrameDetails, (api.ReviewQuery,)),
    "sheets.frames": _Route(
        "Leases frames whose proposals can be checked together", schemas.FrameDetails, (sheets.Query,)
    ),
    "api.hold": _Route("Renews these leases, and ends the client's others", schemas.Lost, body=api.Holding),
    "api.card": _Route("A frame, with its labels and its proposal", schemas.FrameDetail),
    "recordings.step": _Route("The frame beside it in its recording", schemas.FrameDetail, (recordings.Step,)),
    "recordings.between": _Route("The frames from it to another", schemas.FrameDetails, (recordings.Range,)),
    "recordings.trace": _Route("A video's pupil over time", schemas.Trace, (recordings.Video,)),
    "api.image": _Route("Upright and lossless. With X-Bits: 16, a value is 256 x red + green", "image/*"),
    "grid.thumbnail": _Route("A square of the frame, small", "image/jpeg", (grid.View,)),
    "api.fit": _Route("The pupil at a point", schemas.Fitted, body=api.Click),
    "api.snap": _Route("An ellipse moved onto the edge, or the one behind a contour", schemas.Fitted, body=SentPupil),
    "api.save": _Route("Saves labels; one that is sent twice counts once", schemas.SaveResults, body=_SAVES),
    "grid.frames": _Route("A page of the frames that pass a filter", schemas.FrameSummaries, (Filter, grid.Page)),
    "grid.count": _Route("How many frames pass a filter", schemas.Count, (Filter,)),
    "grid.edit": _Route("Changes many frames; for over 3,000 it starts a job", schemas.Edited, body=edits.Request),
    "grid.undo": _Route("Undoes such a change", schemas.Edited),
    "transfer.upload": _Route("Starts the import of images, videos, labels or zips", schemas.Started, body=Options),
    "transfer.labels": _Route("The table, labels.csv", "text/csv", (Selection,)),
    "transfer.export": _Route("An export, as a streamed zip", "application/zip", (Selection,)),
    "jobs.status": _Route("How a job is going", schemas.JobProgress),
}


@blueprint.get("/api/openapi.json")
@needs("user")
def description() -> ResponseReturnValue:
    components: dict[str, Any] = {}
    paths: dict[str, dict[str, Any]] = {}
    for rule in current_app.url_map.iter_rules():
        if route := _ROUTES.get(rule.endpoint):
            named = [
                {"name": name, "in": "path", "required": True, "schema": {"type": "integer" if is_int else "string"}}
                for is_int, name in _ARGUMENT.findall(rule.rule)
            ]
            need = current_app.view_functions[rule.endpoint].need  # type: ignore[union-attr]
            path, method = _ARGUMENT.sub(r"{\2}", rule.rule), "post" if "POST" in (rule.methods or ()) else "get"
            about = {"operationId": rule.endpoint, "description": f"Needs: {need}."}
            paths.setdefault(path, {})[method] = about | _operation(route, named, components)
    return {
        "openapi": "3.1.0",
        "info": {"title": "pupil-annotator", "version": version("pupil-annotator")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(route: _Route, parameters: list[dict[str, Any]], components: dict[str, Any]) -> dict[str, Any]:
    def schema(sort: Any) -> dict[str, Any]:
        found = TypeAdapter(sort).json_schema(ref_template="#/components/schemas/{model}")
        components.update(found.pop("$defs", {}))
        return found

    def as_json(sort: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema(sort)}}}

    is_named = any(each["name"] == "name" for each in parameters)
    for fields in map(schema, route.query):
        parameters += [
            {
                "name": name,
                "in": "query",
                "required": name in fields.get("required", ()),
                "schema": _AS_SENT.get(name, own) if own.get("type") != "number" else own,
            }
            for name, own in fields["properties"].items()
            if name != "version" and not (is_named and name == "dataset")
        ]
    answer = {"content": {route.answer: {}}} if isinstance(route.answer, str) else as_json(route.answer)
    responses = {
        "2XX": {"description": "Done"} | answer,
        "default": {"description": "Refused"} | as_json(schemas.Refusal),
    }
    operation = {"summary": route.summary, "parameters": parameters, "responses": responses}
    if route.body is Options:
        form = {name: _AS_SENT.get(name, own) for name, own in schema(Options)["properties"].items()}
        form |= {"dataset": _TEXT, "files": {"type": "array", "items": _TEXT | {"format": "binary"}}}
        content = {
            "multipart/form-data": {"schema": {"type": "object", "properties": form, "required": ["dataset", "files"]}}
        }
        return operation | {"requestBody": {"required": True, "content": content}}
    return operation | ({"requestBody": {"required": True} | as_json(route.body)} if route.body else {})
