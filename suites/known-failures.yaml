# Failures whose cause is known. docs/testing.md describes the keys.
format: 1
failures: []
