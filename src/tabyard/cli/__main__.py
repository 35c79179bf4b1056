"""Runs the `tabyard` command as `python -m tabyard.cli`."""

from tabyard.cli.main import main

if __name__ == "__main__":
    main()
