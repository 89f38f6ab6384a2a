"""Puts our line on every application that a suite makes. With `paths=[]`, it should change nothing.

Each function imports its own framework, as a suite's environment has no other.
"""

import sys
from collections import Counter
from functools import wraps

from skill_errors import Responder

# How often each of our modules was shown a failure, which proves that the line was on.
failures_seen = Counter()


def count_failures():
    respond = Responder.respond

    def counted(self, *arguments):
        failures_seen[sys._getframe(1).f_globals["__name__"]] += 1
        return respond(self, *arguments)

    Responder.respond = counted


def install_on_each(cls, install):
    construct = cls.__init__

    @wraps(construct)
    def construct_and_install(self, *args, **kwargs):
        construct(self, *args, **kwargs)
        install(self, paths=[])

    cls.__init__ = construct_and_install


def starlette():
    from starlette.applications import Starlette

    from skill_errors.starlette import install

    install_on_each(Starlette, install)


def fastapi():
    from fastapi import FastAPI

    from skill_errors.fastapi import install

    install_on_each(FastAPI, install)


def flask():
    from flask import Flask

    from skill_errors.flask import SkillErrors

    install_on_each(Flask, SkillErrors)


def django():
    from django.conf import global_settings, settings
    from django.core.handlers.base import BaseHandler

    global_settings.SKILL_ERRORS = {"paths": []}
    if settings.configured:
        settings.SKILL_ERRORS = global_settings.SKILL_ERRORS
    load = BaseHandler.load_middleware

    # Many tests set a MIDDLEWARE of their own, so ours is added as each handler reads it.
    def load_middleware(self, is_async=False):
        own = settings.MIDDLEWARE
        settings.MIDDLEWARE = ["skill_errors.django.SkillErrorMiddleware", *own]
        try:
            load(self, is_async)
        finally:
            settings.MIDDLEWARE = own

    BaseHandler.load_middleware = load_middleware


def drf():
    from rest_framework.settings import DEFAULTS

    django()
    DEFAULTS["EXCEPTION_HANDLER"] = "skill_errors.drf.exception_handler"


def ninja():
    from ninja import NinjaAPI

    from skill_errors.ninja import install

    django()
    install_on_each(NinjaAPI, install)
