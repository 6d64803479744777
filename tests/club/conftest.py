from tests.web.conftest import browser, site, visit  # noqa: F401
