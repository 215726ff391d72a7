"""The rows of tools/bench."""
