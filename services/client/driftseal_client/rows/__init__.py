"""How one value or one response is read. Driftseal reads tables by the same rules."""
