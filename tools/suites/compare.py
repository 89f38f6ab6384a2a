"""Run the frameworks' own tests with and without the library, and fail for any that it breaks."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import time
import venv
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
WORK = PROJECT / ".suites" / sys.implementation.cache_tag


@dataclass
class Suite:
    package: str
    needs: str  # what its tests import
    adapter: str  # the module or package of ours that must be shown its failures
    tests: str = "tests"  # the arguments for its runner


SUITES = {
    "starlette": Suite(
        "starlette",
        "starlette[full] blockbuster httpx2[zstd] opentelemetry-sdk pytest trio",
        "skill_errors._adapters.starlette",
    ),
    "fastapi": Suite(
        "fastapi",
        "a2wsgi anyio[trio] coverage dirty-equals email-validator fastmcp flask httpx httpx2 "
        "inline-snapshot itsdangerous jinja2 logfire opentelemetry-exporter-otlp-proto-http "
        "opentelemetry-instrumentation-fastapi pwdlib[argon2] pydantic-extra-types "
        "pydantic-settings pyjwt pytest pytest-timeout pytest-xdist python-multipart "
        "python-slugify pyyaml sentry-sdk sqlmodel strawberry-graphql typer uvicorn",
        "skill_errors._adapters.starlette",
        "tests --ignore=tests/benchmarks --ignore=tests/memory_benchmarks",
    ),
    "flask": Suite(
        "flask", "asgiref greenlet pytest<9 python-dotenv", "skill_errors._adapters.flask"
    ),
    "django": Suite(
        "django",
        "jinja2",
        "skill_errors._adapters.django",
        "asgi async check_framework.test_security conditional_processing csrf_tests decorators "
        "file_uploads flatpages_tests generic_views handlers logging_tests middleware "
        "middleware_exceptions redirects_tests requests_tests responses test_client "
        "test_client_regress urlpatterns_reverse view_tests wsgi",
    ),
    "drf": Suite(
        "djangorestframework",
        "dj-database-url django-filter inflection markdown pygments pytest pytest-django pytz "
        "pyyaml requests uritemplate",
        "skill_errors.drf",
    ),
    "ninja": Suite(
        "django-ninja",
        "psycopg2-binary pytest pytest-asyncio pytest-django",
        "skill_errors._adapters.ninja",
    ),
}

# The tests that may fail with the line. None may be about what a view gets or a client sees.
EXCEPTIONS = {
    "tests/test_basic.py::test_app_freed_on_zero_refcount": (
        "Our hooks refer back to the Flask application, so it waits for the garbage collector."
    ),
}


def install(suite, home):
    """Make the suite's environment, with the newest release, unless that was done before."""
    requirements = [suite.package, *suite.needs.split()]
    stamp = home / "installed"
    if stamp.exists() and stamp.read_text().split() == requirements:
        return
    shutil.rmtree(home, ignore_errors=True)
    venv.create(home / "venv", with_pip=True)
    pip(home, "install", "--editable", PROJECT, *requirements)
    if suite.package != "django-ninja":  # its distribution has no tests
        unpack_source(suite.package, home)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": home / "venv"}))
    shutil.copy(HERE / "offline.py", site)
    (site / "offline.pth").write_text("import offline; offline.install()\n")
    stamp.write_text(" ".join(requirements))


def pip(home, *arguments):
    command = [home / "venv/bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*command, *arguments], check=True)


def version_of(package, home):
    code = f"from importlib.metadata import version; print(version({package!r}))"
    return subprocess.check_output([home / "venv/bin/python", "-c", code], text=True).strip()


def unpack_source(package, home):
    release = f"{package}=={version_of(package, home)}"
    pip(home, "download", "--no-deps", "--no-binary", package, "--dest", home, release)
    [archive] = home.glob("*.tar.gz")
    with tarfile.open(archive) as source:
        source.extractall(home, filter="data")
    (home / archive.name.removesuffix(".tar.gz")).rename(home / "source")


def copy_source(folder, home):
    """Copy the files without their modes, as the tests write beside themselves."""
    shutil.rmtree(home / "source", ignore_errors=True)
    for file in filter(Path.is_file, folder.rglob("*")):
        copy = home / "source" / file.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def run(name, mode, home):
    """Run a suite "bare" or with the "line", and return its report."""
    report = home / f"{mode}.json"
    report.unlink(missing_ok=True)
    command = [home / "venv/bin/python", HERE / "once.py", name, mode, report]
    # Nothing else is inherited, so no proxy or telemetry setting can lead a test to another host.
    environment = {"PATH": f"{home}/venv/bin:{os.defpath}", "PYTHONHASHSEED": "0"}
    with open(home / f"{mode}.log", "w") as log:
        subprocess.run(
            [*command, *SUITES[name].tests.split()],
            cwd=home / "source",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    if not report.exists():
        return {"passed": [], "failures_seen": {}}
    return json.loads(report.read_text())


def broken_tests(bare, line):
    return set(bare["passed"]) - set(line["passed"])


def faults(suite, bare, line):
    """Return what is wrong, given the reports of the two runs."""
    if not bare["passed"]:
        return ["no test passes bare"]
    if not any(module.startswith(suite.adapter) for module in line["failures_seen"]):
        return [f"the line was not on, as no failure reached {suite.adapter}"]
    unlisted = broken_tests(bare, line) - set(EXCEPTIONS)
    return [f"passes only bare: {test}" for test in sorted(unlisted)]


def check(name, ninja_tests):
    """Run one suite both ways, print the outcome, and return whether it is good."""
    suite, home, started = SUITES[name], WORK / name, time.monotonic()
    install(suite, home)
    if name == "ninja":
        copy_source(ninja_tests, home)
    bare, line = run(name, "bare", home), run(name, "line", home)
    found = faults(suite, bare, line)
    print(
        f"{suite.package} {version_of(suite.package, home)}: {len(bare['passed']):,} pass bare, "
        f"and {len(line['passed']):,} with the library ({time.monotonic() - started:.0f} s)"
    )
    for test in sorted(broken_tests(bare, line) & set(EXCEPTIONS)):
        print(f"  allowed, {test}: {EXCEPTIONS[test]}")
    for fault in found:
        print(f"  FAILED, {fault}")
    if found:
        print(f"  See bare.log and line.log in {home}")
    return not found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(SUITES)}; by default, all")
    parser.add_argument("--ninja-tests", type=Path, help="a checkout of Django Ninja")
    arguments = parser.parse_args()
    names = arguments.names or list(SUITES)
    if unknown := set(names) - set(SUITES):
        parser.error(f"there is no suite for {', '.join(unknown)}")
    if "ninja" in names and not arguments.ninja_tests:
        if arguments.names:
            parser.error("Ninja's suite needs --ninja-tests")
        print("Ninja's suite is left out, as it needs --ninja-tests.")
        names.remove("ninja")
    sys.stdout.reconfigure(line_buffering=True)
    outcomes = [check(name, arguments.ninja_tests) for name in names]
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
