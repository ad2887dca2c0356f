"""Tells people that a hold waits, through Apprise, signed webhooks and the desktop.

A notice never carries a call's arguments. Except for the desktop's, it is stored with its event and sent from there.
"""
