"""What a result says: a code and its figures. These are signed, and the sentence is not."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer


class Figures(BaseModel):
    """A part of a result. Keys that only a later release knows are kept."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)


class Statement(Figures):
    """Why a check has no verdict, or what it saw in a feature that drifted.

    A subclass gives `code` a default, adds its figures as fields, and overrides `sentence`.
    Figures must be rounded so that every machine computes the same ones.
    """

    code: str

    advice: ClassVar[str] = "See `driftseal cases`, and this check's page in the manual."
    """What `status` tells an operator to do about this reason."""
    is_error: ClassVar[bool] = False
    """Whether a result with this reason is an ERROR. Otherwise it is INSUFFICIENT_DATA."""
    is_waiting: ClassVar[bool] = False
    """Whether it is expected, and passes by itself. A result that only waits opens no case."""
    is_blind_spot: ClassVar[bool] = False
    """Whether even the baseline could not show it. It opens no case, and keeps none open."""
    is_shortage: ClassVar[bool] = False
    """Whether more rows would end it."""
    covers_every_feature: ClassVar[bool] = False
    """Whether a result with this reason leaves none of its features clean."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        code = cls.model_fields["code"].default
        if code in _BY_CODE:
            raise TypeError(f"{cls.__name__} needs a code of its own")
        _BY_CODE[code] = cls

    @property
    def is_expected(self) -> bool:
        return self.is_waiting or self.is_blind_spot

    def sentence(self) -> str:
        """For a code that only a later release knows, the code itself in words."""
        return self.code.replace("_", " ")


_BY_CODE: dict[str, type[Statement]] = {}


def _parse(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    kind = _BY_CODE.get(str(value.get("code")), Statement)
    return kind.model_validate(value)


def dump_statement(statement: Statement) -> dict[str, Any]:
    return statement.model_dump(mode="json")


AnyStatement = Annotated[Statement, BeforeValidator(_parse), PlainSerializer(dump_statement)]
"""The type of a field that holds a statement of any subclass."""


def are_blind_spots(reasons: list[Statement]) -> bool:
    """Whether a result with these reasons has measured all that its monitor ever can."""
    return bool(reasons) and all(reason.is_blind_spot for reason in reasons)


def joined(statements: list[Statement]) -> str:
    """Their sentences as one."""
    return "; ".join(statement.sentence() for statement in statements)
