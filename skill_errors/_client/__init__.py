"""Calling another service: reading its failures, and retrying. Imports no HTTP client."""
