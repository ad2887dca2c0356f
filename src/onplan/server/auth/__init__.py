"""Decides who an HTTP request is from, and whether it may be served. It goes by the request's headers.

`site` checks Host and Origin. `access` turns an API key or access token into a `Principal`, and `quotas` bounds what
one principal may use. Each check refuses by raising `Rejected`, so no result can be overlooked.
`on_behalf` alone reads a body, for the user that a service's key states.
"""
