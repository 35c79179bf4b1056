"""A local CDP address for a remote session, at which files work as if the browser were on this machine."""
