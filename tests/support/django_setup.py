"""Import this before DRF or Ninja: they read the settings as they load."""

import atexit
import shutil
import tempfile

import django
from django.conf import settings

_folder = tempfile.mkdtemp()
atexit.register(shutil.rmtree, _folder)

settings.configure(
    ADMINS=["admin@example.com"] if django.VERSION >= (6,) else [("Admin", "admin@example.com")],
    ALLOWED_HOSTS=["localhost"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{_folder}/db"}},
    REST_FRAMEWORK={
        "DEFAULT_AUTHENTICATION_CLASSES": [],
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
        "EXCEPTION_HANDLER": "skill_errors.drf.exception_handler",
        "UNAUTHENTICATED_USER": None,
    },
    ROOT_URLCONF=None,
    SECRET_KEY="test",
    **(
        {"MAILERS": {"default": {"BACKEND": "django.core.mail.backends.locmem.EmailBackend"}}}
        if django.VERSION >= (6, 1)
        else {"EMAIL_BACKEND": "django.core.mail.backends.locmem.EmailBackend"}
    ),
)
django.setup()
