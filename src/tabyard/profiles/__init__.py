"""Logins that outlast sessions.

A *browser* profile is Chrome's user data: any number of sessions start from it, and the last save wins.
A *site* profile is the cookies and localStorage of a few origins, its *scope*, with one *holder* at a time.
A session's tie to its profile is an *attachment*.
"""
