"""The agent tools over MCP. Only `server` and `streamable` import the SDK, which is large."""
