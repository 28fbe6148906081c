"""The language server.

`text` keeps what the editor has, `document` finds and checks its dumps, and `dump` resolves the names that `mentions`
finds in one of them. Each other module is one feature, and `server` ties those to the protocol.
"""
