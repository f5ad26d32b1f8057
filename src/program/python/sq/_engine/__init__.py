"""The part of `sq` that lives in a script's process, and hands what the script does to the journal."""
