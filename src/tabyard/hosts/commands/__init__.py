"""The work that hosts do beside a browser, one module per feature."""
