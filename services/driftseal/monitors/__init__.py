"""What a person does to a monitor: apply, publish, accept, stop, and send it history."""
