"""Tasks in real applications, done over MCP with Tabyard and with Playwright's server."""
