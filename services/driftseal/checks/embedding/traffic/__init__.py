"""What a finding's new traffic is: its best examples, its groups, and a picture. None is a test."""
