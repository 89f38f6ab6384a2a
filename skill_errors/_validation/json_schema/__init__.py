"""Checking a call's inputs against the JSON Schemas in a descriptor. Start at `inputs.py`."""
