"""Cases: what the machine does to them (`casework`), what people do (`actions`), and the history of both."""
