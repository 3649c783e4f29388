"""From two revisions to two folders that workers can run in.

`checkouts` writes both sides with `git/`. `prepare` reads them with `project/`, installs them with
`build/`, and returns the `Workspace` of `trees`.
"""
