"""The one Arrow layout of a window, and the ways into and out of it."""
