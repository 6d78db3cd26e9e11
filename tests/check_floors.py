"""Print each dependency's version, and fail unless it is the lowest that pyproject.toml allows.

A floor that another package overrules is never tested, so it has to be raised.
"""

import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

EXTRAS = ("benchmarks", "bioio", "distributed", "geff", "test")


def main():
    text = (Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8")
    project = tomllib.loads(text)["project"]
    extras = [line for extra in EXTRAS for line in project["optional-dependencies"][extra]]
    untested = []
    for requirement in map(Requirement, project["dependencies"] + extras):
        if requirement.name == project["name"]:
            continue
        installed = Version(version(requirement.name))
        floors = [Version(s.version) for s in requirement.specifier if s.operator == ">="]
        print(f"{requirement!s:36}{installed}")
        if floors != [installed]:
            untested.append(f"{requirement} ({installed} is installed)")
    if untested:
        sys.exit(f"These floors are missing or not installed: {', '.join(untested)}")


if __name__ == "__main__":
    main()
