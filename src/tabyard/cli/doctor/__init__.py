"""`tabyard doctor`. A check looks at this machine and gives a finding, which may name packages to install."""

from tabyard.cli.doctor.command import app

__all__ = ["app"]
