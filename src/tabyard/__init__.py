"""Tabyard: a self-hosted server that gives AI agents real Chrome browsers."""
