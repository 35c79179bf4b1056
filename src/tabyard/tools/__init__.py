"""The look-and-act tools that REST and MCP share."""
