"""Cursor paging. A cursor is the last item's sort key, so a deep page is as cheap as the first."""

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
        """The sort key in the cursor, or None on the first page. Raises `BadInput`."""
        if not self.cursor:
            return None
        try:
            return key.validate_json(base64.urlsafe_b64decode(self.cursor + "=="))
        except ValueError:
            raise BadInput("cursor: it is not one that this list gave") from None


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The cursor of the next page. Null on the last.")


def page(found: Sequence[Item], limit: int, key: Callable[[Item], Any]) -> Page[Item]:
    """Fetch one more than `limit` into `found`: the extra item shows that a page follows."""
    items = list(found[:limit])
    if len(found) <= limit:
        return Page(items=items, next=None)
    last_key = json.dumps(key(items[-1])).encode()
    cursor = base64.urlsafe_b64encode(last_key).decode().rstrip("=")
    return Page(items=items, next=cursor)
