"""`tabyard doctor`: runs the checks, installs packages if asked, and reports."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from tabyard.cli.doctor import apt
from tabyard.cli.doctor.checks import examine
from tabyard.cli.doctor.finding import Finding
from tabyard.cli.doctor.limits import check_limits
from tabyard.cli.flags import load_settings, with_setting_flags
from tabyard.cli.groups import new_command
from tabyard.cli.output import Mistake, complain, say, show_json

app = new_command("doctor")


@app.command()
@with_setting_flags(hidden=True)
def doctor(
    fix: Annotated[bool, typer.Option("--fix", help="Install what is missing, with apt.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only what is wrong.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **flags: Any,
) -> None:
    """Check that this machine can run browsers.

    It takes serve's flags and variables, and exits with 1 if such a server could make no session.
    """
    settings = load_settings(flags)
    limits = check_limits(settings)
    findings = examine(settings) + limits
    missing = list(dict.fromkeys(package for finding in findings for package in finding.packages))
    if fix and missing and apt.is_available():
        try:
            apt.install(missing)
        except Mistake as failure:
            complain(str(failure))
        findings = examine(settings) + limits
    shown = [finding for finding in findings if not (quiet and finding.status == "ok")]
    if as_json:
        show_json([asdict(finding) for finding in shown])
    else:
        for finding in shown:
            _show(finding)
    if any(finding.status == "failed" for finding in findings):
        raise typer.Exit(1)


def _show(finding: Finding) -> None:
    say(f"{finding.status:<9}{finding.name:<17}{finding.detail}")
    advice, packages = finding.advice, " ".join(finding.packages)
    if packages and apt.is_available():
        advice = f"Run `tabyard doctor --fix`, which installs: {packages}"
    elif packages and not advice:
        advice = f"Install what Debian calls: {packages}"
    if advice:
        say(f"{'':<26}{advice}")
