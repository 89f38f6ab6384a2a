"""Run the benchmarks, and print Markdown tables."""

import argparse
import logging
import os
import platform
import re

import asgi_races
import core_races
import django_races
import django_stream_races
import large_input_races
import startup_races
import upstream_races
import wsgi_races

FRAMEWORKS = (asgi_races, wsgi_races, django_races, django_stream_races, upstream_races)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the names to run")
    parser.add_argument("--rounds", type=int, default=60)
    arguments = parser.parse_args()
    verdicts = []
    with open(os.devnull, "w") as nowhere:
        logging.lastResort = logging.StreamHandler(nowhere)  # records are still formatted
        print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
        print("| Work | Ours, µs | Others, µs (ours as a multiple) |\n|---|---|---|")
        for module in (*FRAMEWORKS, startup_races, core_races, large_input_races):
            for race in module.races():
                if re.search(arguments.only, race.name):
                    verdicts += report(race, race.run(arguments.rounds))
    print("\n| Work | Against | Ratio | Target | Met |\n|---|---|---|---|---|", *verdicts, sep="\n")


def report(race, times):
    ours = times["ours"]
    others = [f"{name} {_time(t)} ({ours / t:.2f})" for name, t in times.items() if name != "ours"]
    print(f"| {race.name} | {_time(ours)} | {', '.join(others)} |", flush=True)
    results = {race.name: times}
    if race.weigh and race.targets:
        results[f"{race.name}, in memory"] = race.peaks()
    return [
        f"| {name} | {target} | {target.ratio(result):.3f} | {target.at_most:.2f} | "
        f"{'yes' if target.ratio(result) <= target.at_most else 'no'} |"
        for name, result in results.items()
        for target in race.targets
    ]


def _time(microseconds):
    return f"{microseconds:,.{2 if microseconds < 1 else 1 if microseconds < 100 else 0}f}"


if __name__ == "__main__":
    main()
