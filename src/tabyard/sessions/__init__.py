"""Sessions: a browser owned by a project, whichever API made it.

The APIs call `service`, which answers reads and sends each change, as one of the `operations`, to the node
that `placement` finds. There the `manager` takes the session's lock, checks its state, and calls `starting`
or `lifecycle`, which pair a move in `records` with work on the host. Commands in flight pass through the
session's gate (`gates`). The `monitor` acts on `deadlines`, and repairs rows that differ from browsers.
"""
