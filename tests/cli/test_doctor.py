import os
import sys

import pytest

from tabyard.cli.doctor import apt, checks
from tabyard.cli.output import Mistake
from tabyard.core.settings import Settings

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
def test_a_machine_that_runs_the_tests_passes(tabyard, tmp_path):
    found = {
        each["name"]: each["status"] for each in tabyard("doctor", "--json", "--data-dir", tmp_path).json()
    }

    for name in ("Chrome", "Latin fonts", "CJK fonts", "Emoji fonts", "Xvfb", "certutil", "Memory guard"):
        assert found[name] == "ok"


def test_a_wrong_chrome_or_data_folder_fails_and_names_the_flag(tabyard, tmp_path):
    (tmp_path / "file").touch()

    result = tabyard("doctor", "--quiet", "--chrome", tmp_path / "none", "--data-dir", tmp_path / "file/data")

    assert result.status == 1
    assert "Correct --chrome" in result.out
    assert "Change --data-dir" in result.out
    assert "Memory guard" not in result.out


@linux_only
def test_fix_installs_what_is_missing_and_looks_again(tabyard, tmp_path, apt_log):
    script(tmp_path / "fc-list", f'case "$*" in *lang=ja*) [ -e {apt_log} ] || exit 0;; esac; echo Sans')
    doctor = ("doctor", "--quiet", "--data-dir", tmp_path)
    assert "fonts-noto-cjk" in tabyard(*doctor).out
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


@linux_only
def test_apparmors_restriction_is_named(tmp_path, monkeypatch):
    async def refused():
        return "this machine refused"

    (tmp_path / "switch").write_text("1\n")
    monkeypatch.setattr(checks, "_APPARMOR_SWITCH", tmp_path / "switch")
    monkeypatch.setattr(checks, "namespace_problem", refused)

    finding = checks.check_namespaces(Settings(isolation=None))

    assert finding.status == "warning"
    assert "apparmor_restrict_unprivileged_userns=0" in finding.advice
