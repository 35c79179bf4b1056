"""Launches, confines, runs and removes Chrome browsers on this machine.

The *launcher* starts each Chrome in a *sandbox*, with a folder and a relay of its own. The *pool* keeps
a few *parked*: started, blank and cut off from the network. A Chrome serves one session and is destroyed,
unless it only read a page and may be reused.
"""
