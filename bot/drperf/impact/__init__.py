"""A diff and footprints in; touched benchmarks and coverage out. docs/impact.md has the rules.

`outline` cuts a Python file into pieces, and `change` finds those that differ. `spread` follows
them to the functions that use them, and `verdict` holds those against a benchmark's `footprint`.
"""
