"""The cases of every op but the maps, a family to a module, with each peer's way to do them.

peers/call.py says what a module holds. A module imports a peer only inside that peer's function,
since any peer may be missing.
"""
