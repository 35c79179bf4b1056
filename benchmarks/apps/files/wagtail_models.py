"""The page types of the Wagtail site."""

from wagtail.fields import RichTextField
from wagtail.models import Page


class HomePage(Page):
    subpage_types = ("Article",)


class Article(Page):
    body = RichTextField()
    content_panels = [*Page.content_panels, "body"]  # noqa: RUF012
