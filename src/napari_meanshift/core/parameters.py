"""What all parameter models share: validation in plain words, and marks for the fronts."""

from enum import Enum, auto
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from napari_meanshift.core.errors import InputError

Positive = Annotated[float, Field(gt=0)]


class Mark(Enum):
    """Put in a field's `Annotated` to tell the fronts how to offer it."""

    LENGTH = auto()
    """In pixels of the finest spatial axis; the fronts also take a unit, as in `8um`."""
    ADVANCED = auto()
    """Folded away in a widget."""


def parameter(default: Any, *, must_be: str, help: str) -> Any:
    """Declare a field; `must_be` completes the sentence that refuses a bad value."""
    return Field(default, description=help, json_schema_extra={"must_be": must_be})


class Parameters(BaseModel):
    """The settings of one operation. `None` stands for a value still to be estimated."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build the model, or raise an `InputError` that names the first bad value."""
        try:
            return cls(**values)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            if name not in cls.model_fields:
                raise InputError(f"There is no parameter called {name!r}.") from None
            extra: Any = cls.model_fields[name].json_schema_extra
            given = repr(values[name]) if name in values else "missing"
            raise InputError(f"{name} must be {extra['must_be']}, not {given}.") from None

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some values changed."""
        return self.checked(**{**dict(self), **changes})

    @field_validator("*", mode="before")
    @classmethod
    def _plain_value(cls, value: Any, info: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        is_switch = cls.model_fields[info.field_name].annotation in (bool, bool | None)
        if isinstance(value, bool) and not is_switch:
            raise ValueError("a switch where a number belongs")
        return value
