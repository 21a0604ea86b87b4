from tests.commissioning.support import uno  # noqa: F401
