"""Controls what browsers may reach on the network, and carries their traffic there.

The *policy* judges an address and a port. The server's one *network* resolves a name, applies the
policy to what it found, and dials. Each browser has a *relay*, which takes all its connections, learns
where each was going, and hands it to the session's `SessionNetwork`, which applies its rules, goes direct or
through its proxy, and counts the bytes. In a namespace the browser's DNS answers are *placeholder* addresses,
which is how the relay knows the name behind a connection.
"""
