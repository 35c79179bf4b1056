"""Chrome extensions that a project has uploaded for its sessions."""
