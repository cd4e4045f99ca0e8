"""Reporting delays, and the predictive distribution of the events not yet reported.

A time step is the resolution of the source's dates, such as a day. A vintage is the data as they
stood at one time. The age of a time step is the number of steps from it to a vintage. An origin is
a vintage from which a nowcast is made.
"""
