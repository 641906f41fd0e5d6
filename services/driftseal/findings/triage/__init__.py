"""Cases in the database: their rows and history, the queue, and what people do to them."""
