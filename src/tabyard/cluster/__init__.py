"""Many machines on one PostgreSQL database.

A node holds browsers and a lease. A gateway serves the API, and asks the session manager of whichever
node holds a session. Nothing here elects a leader: what must happen once is a conditional update.
"""
