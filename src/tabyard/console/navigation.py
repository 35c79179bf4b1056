"""The sidebar, and the tabs within each of its sections. Paths are relative to a project."""

from dataclasses import dataclass

from tabyard.accounts.roles import Member


@dataclass(frozen=True)
class Tab:
    label: str
    path: str
    admins_only: bool = False


@dataclass(frozen=True)
class Section:
    label: str
    icon: str
    tabs: tuple[Tab, ...]

    def has(self, path: str) -> bool:
        return any(tab.path == path for tab in self.tabs)

    def tabs_for(self, member: Member) -> list[Tab]:
        return [tab for tab in self.tabs if member.is_admin or not tab.admins_only]


SECTIONS = (
    Section("Browsers", "window", (Tab("Browsers", "browsers"),)),
    Section("Runs", "steps", (Tab("Runs", "runs"),)),
    Section("Profiles", "badge", (Tab("Profiles", "profiles"),)),
    Section("Credentials", "lock", (Tab("Credentials", "credentials"),)),
    Section("Usage", "chart", (Tab("Usage", "usage"),)),
    Section(
        "Access",
        "key",
        (
            Tab("Keys", "keys", admins_only=True),
            Tab("Providers", "providers", admins_only=True),
            Tab("Members", "members"),
            Tab("Audit log", "audit", admins_only=True),
        ),
    ),
)
