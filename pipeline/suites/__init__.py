"""Installing a wheel in a clean environment and running suites on it."""
