"""CloudEvents over HTTP: binary as KServe sends them, or structured as a broker may."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import Text
from driftseal.gateway.body import parse

STRUCTURED = "application/cloudevents+json"
_EXPLANATION_KEYS = {"explanations", "explanation", "meta"}  # of KServe's explainers, and Alibi's


class CloudEvent(BaseModel):
    id: Text = Field(min_length=1)
    type: Literal[
        "org.kubeflow.serving.inference.request", "org.kubeflow.serving.inference.response"
    ]
    time: datetime | None = None
    component: str | None = None
    data: Any = Field(default=None, json_schema_extra={"type": "object"})

    @property
    def half(self) -> str:
        """Which half of the inference it is: "request" or "response"."""
        return self.type.rpartition(".")[2]

    @property
    def is_explanation(self) -> bool:
        """A call of `:explain` is logged as a prediction is, and has no labels."""
        if self.component == "explainer":
            return True
        if self.half != "response" or not isinstance(self.data, dict):
            return False
        return "predictions" not in self.data and not _EXPLANATION_KEYS.isdisjoint(self.data)


def read_event(headers: Mapping[str, str], body: bytes) -> CloudEvent:
    """Its `data` is a `BadInput` where a binary event's body is not JSON."""
    if headers.get("content-type", "").startswith(STRUCTURED):
        content = parse(body)
    else:
        names = [name for name in CloudEvent.model_fields if f"ce-{name}" in headers]
        content = {name: headers[f"ce-{name}"] for name in names}
        try:
            content["data"] = parse(body)
        except BadInput as error:
            content["data"] = error
    try:
        return CloudEvent.model_validate(content)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        place = ".".join(map(str, problem["loc"])) or "body"
        raise BadInput(f"not a KServe event: {place}: {problem['msg']}") from None
