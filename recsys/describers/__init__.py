"""Describers of posts that sort themselves among hosts: the published algorithm, and ours."""
