"""What all sections of a policy share. A field's description is its comment in the TOML file."""

from collections import Counter
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from driftseal.contracts import limits
from driftseal.contracts.names import Text


class Section(BaseModel):
    """A key that may be left out switches something on; none stands for a hidden threshold."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


def _distinct(names: list[str]) -> list[str]:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{name!r} is listed twice")
    return names


Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Alpha = Annotated[float, Field(gt=0, lt=1, strict=True)]
Count = Annotated[int, Field(ge=0, lt=2**53, strict=True)]
Names = Annotated[list[Text], Field(max_length=limits.FEATURES), AfterValidator(_distinct)]
Vocabulary = Annotated[
    list[Text], Field(min_length=1, max_length=limits.CATEGORIES), AfterValidator(_distinct)
]
