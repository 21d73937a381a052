"""A cluster under a seeded schedule of faults, whose output must be exact (docs/testing.md)."""
