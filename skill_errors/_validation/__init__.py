"""Turns a validator's complaints into violations that point into the caller's document."""
