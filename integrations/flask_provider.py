"""The translation skill on Flask: gunicorn flask_provider:app"""

from flask import Flask, request

from skill_errors import deadline, validate
from skill_errors.flask import SkillErrors
from translation import OPTIONS, TIME_LIMIT_MS, Invocation, admit, describe, translate

app = Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = 64 * 1024
SkillErrors(app, **OPTIONS)


@app.get("/skills/<skill_id>")
def descriptor(skill_id: str) -> dict[str, object]:
    return describe(skill_id, request.url_root)


@app.post("/skills/<skill_id>/invoke")
@deadline(ms=TIME_LIMIT_MS, idempotent=True)  # translating twice does no harm
def invoke(skill_id: str) -> dict[str, object]:
    admit(skill_id, request.headers)
    return translate(validate(Invocation, request.get_data()))
