"""`python -m stoker`."""

from stoker._cli import console_script

console_script()
