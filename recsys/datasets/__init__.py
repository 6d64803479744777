"""The one place that reads and writes tables. docs/files.md lists what is accepted."""
