"""The stages of a row, as plain functions that the compiler inlines into the loops.

They run only as compiled code. Records are pointers, `Lanes` are vectors, and what a stage knows
of the loss and the mirror map comes from `plugin`.
"""
