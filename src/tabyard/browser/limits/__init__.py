"""Holds each browser to its limits, so that one that passes them harms no other.

The kernel does so through a cgroup, where one is delegated to the server. The watchdog measures whatever the
kernel does not limit. Connections are counted by the relay.
"""
