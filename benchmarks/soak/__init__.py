"""A server under long use, under a crowd, and with a long history."""
