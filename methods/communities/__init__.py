"""Each subject's communities, and the tests that relate them to an outcome."""
