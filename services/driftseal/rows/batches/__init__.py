"""The batch record of schemas/envelope_batch.avsc: many rows of one monitor, by column."""
