"""Base classes for what routes take and answer."""

from typing import Self

from pydantic import BaseModel, ConfigDict, ModelWrapValidatorHandler, model_validator
from pydantic.alias_generators import to_camel

_NUMBERS = (int, float, int | None, float | None)


class Body(BaseModel):
    """A request. Steel's Python SDK sends null for what is absent, and floats for whole numbers."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, hide_input_in_errors=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _read_as_clients_write(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        read = {
            name: int(value) if isinstance(value, float) and value.is_integer() else value
            for name, value in data.items()
            if value is not None
        }
        for name, field in cls.model_fields.items():
            sent = field.alias or name
            if isinstance(read.get(sent), bool) and field.annotation in _NUMBERS:
                read[sent] = str(read[sent])  # pydantic would take true for 1, but refuses it as text.
        return read


class Changes(Body):
    """A PATCH, in which a null field differs from an absent one. `model_fields_set` holds those sent."""

    @model_validator(mode="wrap")
    @classmethod
    def _count_null_as_sent(cls, data: object, read: ModelWrapValidatorHandler[Self]) -> Self:
        body = read(data)
        if isinstance(data, dict):
            body.model_fields_set.update(data.keys() & cls.model_fields.keys())
        return body


class CamelBody(Body):
    model_config = ConfigDict(alias_generator=to_camel)


class CamelAnswer(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )
