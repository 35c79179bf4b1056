"""Base classes for what routes take and answer."""

from pydantic import BaseModel, ConfigDict, model_validator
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


class CamelBody(Body):
    model_config = ConfigDict(alias_generator=to_camel)


class CamelAnswer(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )
