"""The twenty Nexmark queries."""
