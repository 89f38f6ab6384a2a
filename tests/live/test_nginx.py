import os
import shutil

import httpx
import pytest

import faulty
from servers import free_port, run
from skill_errors import EndpointUnreachableError, ExecutionTimeoutError
from skill_errors.client import RetryPolicy

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port};
    location /dead {{ proxy_pass {backend.refused}; }}
    location /slow {{ proxy_pass {backend.url}; proxy_read_timeout 100ms; }}
  }}
}}
"""


@pytest.mark.skipif(NGINX is None, reason="nginx is not installed")
@pytest.mark.parametrize("idempotent", [False, True])
def test_a_dead_and_a_slow_backend(tmp_path, idempotent):
    port, retried = free_port(), []
    policy = RetryPolicy(
        initial_delay_ms=1,
        max_retries=1,
        idempotent=idempotent,
        on_retry=lambda e, *_: retried.append(e.status),
    )
    with faulty.server() as backend:
        (tmp_path / "nginx.conf").write_text(CONFIG.format(port=port, backend=backend))
        with run([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"], port) as gateway:
            with pytest.raises(EndpointUnreachableError) as dead:
                policy.call(lambda: httpx.post(f"{gateway.url}/dead", trust_env=False))
            with pytest.raises(ExecutionTimeoutError) as slow:
                policy.call(lambda: httpx.post(f"{gateway.url}/slow", trust_env=False))
    assert (dead.value.status, slow.value.status, retried) == (502, 504, [502, 504] * idempotent)
    assert backend.runs == {"/slow": 1 + idempotent}
