"""Carrying out attempts. All that measuring does to the machine starts here."""
