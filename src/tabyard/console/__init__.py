"""The dashboard: pages made on the server, with htmx for forms and refreshing.

To add a page, write a module in `pages/` with a router from `project_router()` and a template that extends
`layout.html`, then name it in `routes.py` and `navigation.py`.
"""
