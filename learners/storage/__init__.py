"""Stored state: the checks that it must pass, and the migration of what earlier releases wrote."""
