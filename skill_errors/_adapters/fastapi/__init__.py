"""The private parts of the adapter for FastAPI."""
