"""Stores everything that outlives the process: the database's tables and migrations, and sealed blobs."""
