"""What users install is whole, declares what it needs, and runs away from the checkout."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import Distribution, packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "napari_cbal"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
REQUIRED = PYPROJECT["project"]["dependencies"]
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
LOADED_BY_OTHERS = {"imagecodecs", "openslide-bin"}  # By tifffile and openslide-python.

# In one process, because each would compile the kernels again.
MAIN_JOB_WITHOUT_QT = """
import sys
sys.modules |= dict.fromkeys(["PyQt5", "PyQt6", "PySide6", "distributed"])
import napari_cbal.cli.main as cli
assert cli.__file__.startswith(sys.argv[1])
for command in (
    "demo --unattended --answers 20",
    "report cbal-demo/synthetic.cbal",
    "export cbal-demo/synthetic.cbal labels labels.csv",
):
    cli.main(command.split(), standalone_mode=False)
"""


def names(requirements):
    return {canonicalize_name(Requirement(each).name) for each in requirements}


def files_in(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {file for file in files if "__pycache__" not in file.parts and file.name[0] != "."}


def imported_libraries():
    modules = set()
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module)
    return {name.split(".")[0] for name in modules} - {*sys.stdlib_module_names, PACKAGE.name}


def build(target, source, folder):
    command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder]
    subprocess.run(command, cwd=source, check=True)
    (archive,) = folder.iterdir()
    return archive


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The contents of a wheel that was built from the sdist, as pip does."""
    scratch = tmp_path_factory.mktemp("packaging")
    sdist = build("sdist", ROOT, scratch / "sdist")
    subprocess.run([sys.executable, "-m", "tarfile", "-e", sdist, scratch / "source"], check=True)
    (source,) = (scratch / "source").iterdir()
    shutil.unpack_archive(build("wheel", source, scratch / "wheel"), scratch / "site", "zip")
    return scratch / "site"


def test_the_wheel_holds_every_file_of_the_package(installed):
    assert files_in(installed / PACKAGE.name) == files_in(PACKAGE)


def test_napari_and_its_hub_can_find_the_plugin(installed):
    distribution = Distribution.at(next(installed.glob("*.dist-info")))
    assert "Framework :: napari" in distribution.metadata.get_all("Classifier")
    (entry,) = distribution.entry_points.select(group="napari.manifest")
    manifest = installed.joinpath(*entry.value.split(":")).read_text("utf-8")
    assert f"name: {distribution.name}" in manifest.splitlines()


def test_the_dependencies_are_what_the_source_imports():
    providers = packages_distributions()
    imported = names(providers.get(module, [module])[0] for module in imported_libraries())
    assert imported | LOADED_BY_OTHERS == names(REQUIRED).union(*map(names, EXTRAS.values()))


def test_the_lock_meets_every_requirement():
    lock = (ROOT / "requirements.lock").read_text("utf-8")
    pins = re.findall(r"^(\S+)==(\S+)", lock, re.MULTILINE)
    assert len(pins) == len(lock.splitlines())
    wanted = [*REQUIRED, *EXTRAS["qt"], *EXTRAS["cluster"], *PYPROJECT["dependency-groups"]["dev"]]
    for requirement in map(Requirement, wanted):
        versions = [version for name, version in pins if name == requirement.name]
        assert any(requirement.specifier.filter(versions)), requirement


def test_the_main_job_runs_from_a_read_only_install_without_qt(installed, tmp_path):
    # A file in the place of a folder stops even an administrator from writing there.
    site = shutil.copytree(installed, tmp_path / "site")
    for package in list(site.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    subprocess.run(
        [sys.executable, "-c", MAIN_JOB_WITHOUT_QT, site],
        cwd=tmp_path,
        env=os.environ | nowhere | {"PYTHONPATH": str(site)},
        check=True,
    )
    assert "<img" in (tmp_path / "report.html").read_text("utf-8")
    assert len((tmp_path / "labels.csv").read_text("utf-8").splitlines()) > 20
