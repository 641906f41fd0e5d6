"""What every folder agrees on: records, names, times, settings, limits and errors."""
