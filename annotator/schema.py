"""What requests, filters and options are checked with."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema

from annotator.errors import UserError, first_fault

Id = Annotated[int, Field(ge=0, lt=2**31)]
# For the OpenAPI document, on fields that are parsed into something else:
SENT_AS_TEXT = WithJsonSchema({"type": "string"})
SENT_AS_TEXTS = WithJsonSchema({"type": "array", "items": {"type": "string"}})
Schema = TypeVar("Schema", bound=BaseModel)


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def parse_options(schema: type[Schema], given: Mapping[str, Any]) -> Schema:
    """Check the options of a command or a form, in which an empty one is not given."""
    try:
        return schema.model_validate({name: value for name, value in given.items() if value not in (None, "")})
    except ValidationError as error:
        raise UserError(first_fault(error)) from error


def query_fields(schema: type[BaseModel], given: Mapping[str, list[str]]) -> dict[str, Any]:
    """Pick a schema's fields from a query or a form: all the values of one that is a list, and else the last."""
    origins = {name: get_origin(field.annotation) for name, field in schema.model_fields.items() if name in given}
    return {name: given[name] if origin is list else given[name][-1] for name, origin in origins.items()}
