"""Profiles, which keep a browser's cookies and storage from one session to the next.

A *browser* profile is Chrome's user data: any number of sessions start from it, and the last save wins.
A *site* profile is the cookies and localStorage of a few origins, its *scope*, with one *holder* at a time.
A session's tie to its profile is an *attachment*. Sessions that *share* a profile of either kind each merge
their own changes into it as they happen.
"""
