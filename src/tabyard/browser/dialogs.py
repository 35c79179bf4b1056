"""Leaves dialogs to whoever is connected, and dismisses those that nobody could answer."""

from tabyard.page.tabs import Tab, Tabs, Target


class Dialogs:
    def __init__(self, tabs: Tabs) -> None:
        self._tabs = tabs
        self._attendants = 0
        tabs.prepare(self._watch)

    def attend(self) -> None:
        self._attendants += 1

    def leave(self) -> None:
        self._attendants -= 1
        for tab in self._tabs.all():
            self._dismiss_if_unattended(tab)

    def _watch(self, target: Target) -> None:
        if target.type == "page" and (tab := target.tab):
            target.channel.on("Page.javascriptDialogOpening", lambda _: self._dismiss_if_unattended(tab))

    def _dismiss_if_unattended(self, tab: Tab) -> None:
        if tab.dialog and not self._attendants:
            # Dismissing "Leave this page?" would cancel the navigation that someone asked for.
            tab.channel.post("Page.handleJavaScriptDialog", {"accept": tab.dialog["type"] == "beforeunload"})
