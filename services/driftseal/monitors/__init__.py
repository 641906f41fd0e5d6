"""What a person does to a monitor: draft, publish and renew its policy, and send it history."""
