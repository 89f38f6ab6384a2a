"""The translation skill on Django: gunicorn django_provider:app, or uvicorn django_provider:asgi"""

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, JsonResponse
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from skill_errors import deadline, validate
from translation import OPTIONS, TIME_LIMIT_MS, Invocation, admit, describe, translate

# In a project, these go in settings.py.
settings.configure(
    ALLOWED_HOSTS=["127.0.0.1", "localhost"],
    DATA_UPLOAD_MAX_MEMORY_SIZE=64 * 1024,
    MIDDLEWARE=[
        "skill_errors.django.SkillErrorMiddleware",
        "django.middleware.common.CommonMiddleware",
    ],
    ROOT_URLCONF=__name__,
    SKILL_ERRORS=OPTIONS,
)


@require_safe
def descriptor(request: HttpRequest, skill_id: str) -> JsonResponse:
    return JsonResponse(describe(skill_id, request.build_absolute_uri("/")))


@require_POST
@deadline(ms=TIME_LIMIT_MS, idempotent=True)  # translating twice does no harm
def invoke(request: HttpRequest, skill_id: str) -> JsonResponse:
    admit(skill_id, request.headers)
    return JsonResponse(translate(validate(Invocation, request.body)))


urlpatterns = [path("skills/<skill_id>", descriptor), path("skills/<skill_id>/invoke", invoke)]
app = get_wsgi_application()
asgi = get_asgi_application()
