"""Each commit has its own version, however its source reaches the build."""

import os
import runpy
import shutil
import subprocess

import pytest
from packaging.version import Version

from support.pages import ROOT


def git(folder, *arguments, date="2027-01-02T03:04:05Z"):
    environment = {"PATH": os.environ["PATH"], "GIT_COMMITTER_DATE": date}
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, env=environment, check=True, capture_output=True)


def version_of(folder):
    return Version(runpy.run_path(str(folder / "package_version.py"))["version"]())


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    folder.mkdir()
    for name in ("package_version.py", ".gitattributes", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    git(folder, "init")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "first")
    return folder


def test_a_later_commit_has_a_higher_version_and_one_of_the_same_second_another(source):
    first = version_of(source)
    assert first.public == "0.2.20270102030405"
    git(source, "commit", "--allow-empty", "-m", "second")
    assert version_of(source) != first
    git(source, "commit", "--allow-empty", "-m", "third", date="2027-01-02T03:04:06Z")
    assert version_of(source) > first > Version("0.1.0")


def test_a_shallow_clone_and_an_archive_have_their_commits_version(source, tmp_path):
    git(source, "commit", "--allow-empty", "-m", "second", date="2027-02-01T00:00:00Z")
    git(tmp_path, "clone", "--depth=1", "--no-tags", source.as_uri(), "shallow")
    git(source, "archive", "--output", tmp_path / "source.zip", "HEAD")
    shutil.unpack_archive(tmp_path / "source.zip", tmp_path / "archive")
    assert version_of(tmp_path / "shallow") == version_of(source)
    assert version_of(tmp_path / "archive") == version_of(source)


def test_a_copy_without_git_is_dated_by_its_files_even_inside_another_repository(source):
    copy = shutil.copytree(source, source / "vendor", ignore=shutil.ignore_patterns(".git"))
    os.utime(copy / "pyproject.toml", (0, 1_800_000_000))
    assert version_of(copy) == Version("0.2.20270115080000+copy")
