"""Spot checks: a person looks at a random sample of the proposals, which bounds how many of all are wrong."""
