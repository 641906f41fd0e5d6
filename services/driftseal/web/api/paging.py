"""Cursor paging. A cursor holds the sort key of the last item seen, so a deep page costs what the first does."""

import base64
import json
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, Field, TypeAdapter

from driftseal.contracts.errors import BadInput
from driftseal.web.context import LARGEST_ID

Item = TypeVar("Item")
Key = TypeVar("Key")
Number = Annotated[int, Field(ge=0, le=LARGEST_ID)]


class Paging(BaseModel):
    limit: int = Field(default=100, ge=1, le=500)
    cursor: str = Field(default="", max_length=4_000, description="The `next` of the page before.")

    def after(self, key: TypeAdapter[Key]) -> Key | None:
        try:
            return (
                key.validate_json(base64.urlsafe_b64decode(self.cursor + "=="))
                if self.cursor
                else None
            )
        except ValueError:
            raise BadInput("cursor: it is not one that this list gave") from None


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The cursor of the next page. Null on the last.")


def page(found: Sequence[Item], limit: int, key: Callable[[Item], Any]) -> Page[Item]:
    """`found` was asked for with one more than `limit`, to learn whether a page follows."""
    last = json.dumps(key(found[limit - 1])).encode() if len(found) > limit else None
    return Page(
        items=list(found[:limit]),
        next=base64.urlsafe_b64encode(last).decode().rstrip("=") if last else None,
    )
