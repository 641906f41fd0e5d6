"""A model server that Driftseal monitors. docs/model-server.md says how to run it."""

import os

from fastapi import FastAPI
from pydantic import BaseModel

from driftseal_client import Producer

app = FastAPI()
# One for the process. It closes by itself when the server stops.
producer = Producer("fraud/checkout", url=os.environ["GATEWAY"], token=os.environ["TOKEN"])


class Payment(BaseModel):
    amount: float
    region: str


@app.post("/predict")
async def predict(payment: Payment) -> dict[str, str]:
    decision = "approve" if payment.amount < 100 else "deny"
    producer.observe(payment.model_dump(), label=decision)
    return {"decision": decision}
