"""The shapes that every floor agrees on: records, policies, signed documents, limits and errors."""
