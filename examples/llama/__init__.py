"""A text generator for the Llama family, with all of its tensor arithmetic done by Wick.

docs/models.md is its manual. model.py is the place to start reading.
"""
