"""The `tabyard` command. `serve` and `doctor` act on this machine; the rest are clients of the HTTP API."""
