"""CloudEvents over HTTP: binary, as KServe sends them, or structured, as a broker may pass them on."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import Text
from driftseal.gateway.body import parse

STRUCTURED = "application/cloudevents+json"


class Event(BaseModel):
    id: Text = Field(min_length=1)
    type: Literal["org.kubeflow.serving.inference.request", "org.kubeflow.serving.inference.response"]
    time: datetime | None = None
    data: dict[str, Any]

    @property
    def half(self) -> str:
        return self.type.rpartition(".")[2]


def read_event(headers: Mapping[str, str], body: bytes) -> Event:
    content = parse(body)
    if not headers.get("content-type", "").startswith(STRUCTURED):
        attributes = {name: headers[f"ce-{name}"] for name in ("id", "type", "time") if f"ce-{name}" in headers}
        content = attributes | {"data": content}
    try:
        return Event.model_validate(content)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        raise BadInput(
            f"not a KServe event: {'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg']}"
        ) from None
