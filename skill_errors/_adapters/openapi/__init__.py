"""Describing the errors in OpenAPI documents."""
