"""The cases, one file to a part of the spec. `case.collect` finds every file here."""
