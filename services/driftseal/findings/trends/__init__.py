"""What each feature has done over time, kept small enough to read a year of it at once."""
