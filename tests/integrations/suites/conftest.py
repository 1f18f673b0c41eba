def pytest_configure(config):
    """Importing langchain-tests uses the markers of plugins that we leave off."""
    for marker in ("benchmark", "vcr"):
        config.addinivalue_line("markers", f"{marker}: used by suites of langchain-tests that do not run here")
