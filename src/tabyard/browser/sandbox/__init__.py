"""The two ways of confining a browser: in Linux namespaces, or as a plain process behind a proxy."""
