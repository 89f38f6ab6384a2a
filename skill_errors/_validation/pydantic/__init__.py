"""Validating with pydantic, and turning its errors into violations."""
