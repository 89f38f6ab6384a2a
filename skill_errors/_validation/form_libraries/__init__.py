"""Turning the nested messages of DRF, Django's forms and marshmallow into violations."""
