"""The HTTP API's description, made from its views' signatures. A test holds it against the server."""

import re
from importlib.metadata import version
from typing import Any

from flask import Blueprint, Flask, current_app
from pydantic import BaseModel, TypeAdapter

from annotator.web.access import needs
from annotator.web.endpoints import Signature, endpoint

blueprint = Blueprint("openapi", __name__)

_ARGUMENT = re.compile(r"<(?:(int)[^:]*:)?(\w+)>")
_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}}


class Refusal(BaseModel):
    error: str


@blueprint.get("/api/openapi.json")
@needs("user")
@endpoint()
def description() -> dict[str, Any]:
    """Give this description."""
    return describe_api(current_app)


def describe_api(app: Flask) -> dict[str, Any]:
    schemas: dict[str, Any] = {}
    paths: dict[str, dict[str, Any]] = {}
    for rule in app.url_map.iter_rules():
        view: Any = app.view_functions[rule.endpoint]
        if hasattr(view, "signature"):
            in_path = [
                {"name": name, "in": "path", "required": True, "schema": {"type": "integer" if is_int else "string"}}
                for is_int, name in _ARGUMENT.findall(rule.rule)
            ]
            path, method = _ARGUMENT.sub(r"{\2}", rule.rule), "post" if "POST" in (rule.methods or ()) else "get"
            about = {"operationId": rule.endpoint, "summary": view.__doc__, "description": f"Needs: {view.need}."}
            paths.setdefault(path, {})[method] = about | _operation(view.signature, in_path, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "pupil-annotator", "version": version("pupil-annotator")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(signature: Signature, parameters: list[dict[str, Any]], schemas: dict[str, Any]) -> dict[str, Any]:
    def schema_of(annotation: Any) -> dict[str, Any]:
        """Return a type's schema, which refers to `schemas` for any that has a name."""
        found = TypeAdapter(list[annotation]).json_schema(ref_template="#/components/schemas/{model}")
        schemas.update(found.get("$defs", {}))
        return dict(found["items"])

    def fields_of(model: type[BaseModel]) -> dict[str, Any]:
        schema_of(model)
        return dict(schemas.pop(model.__name__))

    def as_json(annotation: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema_of(annotation)}}}

    # A version is exported by a job, and a dataset that the path names is not asked for again.
    hidden = ["version", *(["dataset"] if any(each["name"] == "name" for each in parameters) else [])]
    for fields in map(fields_of, signature.queries):
        parameters += [
            {"name": name, "in": "query", "required": name in fields.get("required", ()), "schema": schema}
            for name, schema in fields["properties"].items()
            if name not in hidden
        ]
    answer = {"content": {signature.answer: {}}} if isinstance(signature.answer, str) else as_json(signature.answer)
    responses = {"2XX": {"description": "Done"} | answer, "default": {"description": "Refused"} | as_json(Refusal)}
    operation: dict[str, Any] = {"parameters": parameters, "responses": responses}
    if signature.body:
        operation["requestBody"] = {"required": True} | as_json(signature.body)
    if signature.form:
        properties = fields_of(signature.form)["properties"] | {"dataset": {"type": "string"}, "files": _FILES}
        form = {"type": "object", "properties": properties, "required": ["dataset"]}
        operation["requestBody"] = {"required": True, "content": {"multipart/form-data": {"schema": form}}}
    return operation
