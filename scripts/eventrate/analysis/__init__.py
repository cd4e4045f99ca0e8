"""Analysis stages: functions from counts and settings to typed results and their tables.

A stage reads no files and no clock, so its result depends only on its arguments.
"""
