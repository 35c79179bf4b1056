import asyncio
import os
import shlex
import sys
from pathlib import Path

import pytest

from tabyard.browser import launcher, requirements
from tabyard.browser.programs import find_program
from tabyard.browser.sandbox.namespace import NamespacesUnavailable
from tabyard.cli.doctor import apt, checks
from tabyard.cli.doctor.limits import check_connections
from tabyard.cli.doctor.sandbox import check_sandbox
from tabyard.cli.output import Mistake
from tabyard.core.settings import Settings
from tabyard.core.spec import Kind

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="these checks are made only on Linux")


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def apt_log(tmp_path, monkeypatch):
    """Stands in for apt, which lacks the package `unknown`, and for sudo."""
    script(tmp_path / "apt-get", f'case "$*" in *unknown*) exit 100;; esac; echo "$*" >> {tmp_path}/apt.log')
    script(tmp_path / "sudo", f'echo sudo >> {tmp_path}/apt.log; exec "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return tmp_path / "apt.log"


@linux_only
@pytest.mark.slow
def test_a_machine_that_runs_the_tests_passes(tabyard, tmp_path):
    found = {
        each["name"]: each["status"] for each in tabyard("doctor", "--json", "--data-dir", tmp_path).json()
    }

    for name in ("Chrome", "Latin fonts", "CJK fonts", "Emoji fonts", "Xvfb", "certutil", "Memory guard"):
        assert found[name] == "ok"
    assert found["ffmpeg"] == found["Sandbox"] == "ok"
    assert {"CPU share", "Process limit", "Disk limit", "Tab limit", "Connection limit"} <= found.keys()


def test_a_low_limit_on_descriptors_is_a_warning():
    finding = check_connections(Settings(), 1024)
    assert (finding.status, "208 connections" in finding.detail) == ("warning", True)
    assert check_connections(Settings(), 65536).status == "ok"


def test_a_wrong_chrome_or_data_folder_fails_and_names_the_flag(tabyard, tmp_path):
    (tmp_path / "file").touch()

    result = tabyard("doctor", "--quiet", "--chrome", tmp_path / "none", "--data-dir", tmp_path / "file/data")

    assert result.status == 1
    assert "Correct --chrome" in result.out
    assert "Change --data-dir" in result.out
    assert "Memory guard" not in result.out


@linux_only
@pytest.mark.slow
def test_fix_installs_what_is_missing_and_looks_again(tabyard, tmp_path, apt_log):
    script(tmp_path / "fc-list", f'case "$*" in *lang=ja*) [ -e {apt_log} ] || exit 0;; esac; echo Sans')
    doctor = ("doctor", "--quiet", "--data-dir", tmp_path)
    said = tabyard(*doctor).out
    assert "fonts-noto-cjk" in said and "None found for Japanese." in said
    assert not apt_log.exists()

    fixed = tabyard(*doctor, "--fix")

    assert "Installing with apt: fonts-noto-cjk" in fixed.err
    assert "install --no-install-recommends fonts-noto-cjk" in apt_log.read_text()
    assert "CJK" not in fixed.out


def test_an_ordinary_user_installs_through_sudo_all_that_apt_has(apt_log, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)

    with pytest.raises(Mistake, match=r"install: unknown$"):
        apt.install(["unknown", "xvfb"])

    assert apt_log.read_text().endswith("sudo\n-qq install --no-install-recommends xvfb\n")


@linux_only
def test_on_ubuntu_googles_chrome_replaces_the_snap(tmp_path, monkeypatch, apt_log, site):
    monkeypatch.setattr(checks.platform, "freedesktop_os_release", lambda: {"ID": "ubuntu"})
    monkeypatch.setattr(checks, "find_program", lambda *_: tmp_path / "snap")
    monkeypatch.setattr(apt, "_CHROME_URL", site.add("/chrome.deb", "package", "127.0.0.1"))

    finding = checks.check_chrome(Settings(chrome=None))
    apt.install(finding.packages)

    assert finding.status == "failed"
    assert "snap" in finding.detail
    assert site.seen("/chrome.deb")
    assert apt_log.read_text().endswith("/chrome.deb\n")


@pytest.fixture
def ubuntu(tmp_path, monkeypatch):
    """Every tool is installed, and AppArmor refuses the namespaces."""

    async def refused(*_):
        raise NamespacesUnavailable("this machine refused")

    (tmp_path / "switch").write_text("1\n")
    monkeypatch.setattr(requirements, "_APPARMOR_SWITCH", tmp_path / "switch")
    monkeypatch.setattr(launcher, "working_mounts", refused)
    monkeypatch.setattr(checks, "find_tool", Path)


@linux_only
def test_apparmors_restriction_is_named_with_the_profile_that_is_shipped(ubuntu):
    finding = checks.check_namespaces(Settings(isolation=None))

    assert finding.status == "warning"
    advised = shlex.split(finding.advice.partition(" echo ")[2])[0]
    advised = advised.replace(str(Path(sys.executable).parent), "/opt/tabyard/bin")
    shipped = (Path(__file__).parents[2] / "deploy/apparmor.profile").read_text().splitlines()
    assert advised.split() == " ".join(line for line in shipped if not line.startswith("#")).split()


@linux_only
@pytest.mark.parametrize(
    "reached", [{"host": "0.0.0.0"}, {"public_url": "https://yard.test"}, {"isolation": "namespace"}]
)
def test_a_server_that_others_reach_does_not_fall_back(ubuntu, reached):
    settings = Settings(**{"isolation": None} | reached)

    assert checks.check_namespaces(settings).status == "failed"
    finding = asyncio.run(check_sandbox(settings))
    assert finding.status == "failed" and "apparmor_parser" in finding.detail


@linux_only
@pytest.mark.slow
async def test_a_chrome_that_answers_its_version_but_has_no_sandbox_fails(ubuntu, tmp_path):
    script(tmp_path / "chrome", "echo 'FATAL: No usable sandbox!' >&2; exit 1")

    finding = await check_sandbox(Settings(isolation="process", chrome=tmp_path / "chrome"))

    assert finding.status == "failed"
    assert "does not allow Chrome's sandbox" in finding.detail and "apparmor_parser" in finding.detail


@linux_only
@pytest.mark.slow
async def test_a_chrome_whose_sandbox_is_off_is_found_out(tmp_path):
    script(tmp_path / "chrome", f'exec {find_program(Kind.HEADLESS, Settings())} --no-sandbox "$@"')

    finding = await check_sandbox(Settings(isolation="process", chrome=tmp_path / "chrome"))

    assert finding.status == "warning" and "sandbox is off" in finding.detail


@pytest.mark.slow
async def test_an_old_chrome_is_refused_by_name(tmp_path, monkeypatch):
    script(tmp_path / "chrome", "echo Chromium 139.0.7258.154 built on Debian 12")
    finding = checks.check_chrome(Settings(chrome=tmp_path / "chrome"))
    assert finding.status == "failed"
    assert finding.detail == "Chrome 139.0.7258.154 is too old. Tabyard needs version 140 or later."

    monkeypatch.setattr(requirements, "OLDEST_CHROME", 9000)
    assert "needs version 9000" in (await check_sandbox(Settings())).detail
