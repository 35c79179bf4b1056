"""WebDriver and WebDriver BiDi, for Selenium."""
