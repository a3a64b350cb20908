"""What can be checked of the image without building it. check_image.py builds and runs it."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from deploy.generate import DEPLOY
from tests.deploy.manifests import build, find

PROJECT = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


def test_the_pins_satisfy_the_project():
    lines = (DEPLOY / "image/requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for text in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["confluent"]:
        needed = Requirement(text)
        pin = pins.get(canonicalize_name(needed.name))
        assert pin and pin in needed.specifier, f"{text}: run the command atop requirements.txt"


def test_the_build_context_holds_all_that_is_copied():
    lines = (DEPLOY.parent / ".dockerignore").read_text().splitlines()
    admitted = [line[1:] for line in lines if line.startswith("!")]
    sources = " ".join(re.findall(r"^COPY (?!--from)(.+) \S+$", DOCKERFILE, re.M)).split()
    assert "stream_nb" in sources
    for source in sources:
        assert (DEPLOY.parent / source).exists()
        assert any(Path(source).is_relative_to(path) for path in admitted), source


def test_the_manifests_run_this_version_as_the_image_s_user():
    pod = find(build("default"), "Deployment")["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == f"stream-nb:{PROJECT['version']}"
    assert "USER {runAsUser}:{runAsGroup}".format_map(pod["securityContext"]) in DOCKERFILE


def enter(folder, cache):
    (folder / "kernels/models").mkdir(parents=True)
    (folder / "kernels/models/index").write_text("compiled")
    script = shutil.copy(DEPLOY / "image/entrypoint.sh", folder)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    variables = {"PATH": path, "NUMBA_CACHE_DIR": str(cache)}
    return subprocess.run(["sh", script, "--help"], env=variables, capture_output=True, text=True)


def test_the_entry_point_copies_the_kernels_and_runs_the_command(tmp_path):
    assert "worker" in enter(tmp_path, tmp_path / "cache").stdout
    assert (tmp_path / "cache/models/index").read_text() == "compiled"


def test_the_entry_point_says_what_to_mount(tmp_path):
    done = enter(tmp_path, tmp_path / "missing/cache")
    assert done.returncode == 1
    assert "mount a tmpfs" in done.stderr
