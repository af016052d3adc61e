"""What every tabular format shares, so that the same rows give the same model in each.

A format cuts its input into `batch.CellBatch`es of named columns. These become blocks (`blocks`)
once it is known what each column is for (`roles`) and how to read its text (`cells`).
Nested values are flattened by row (`nesting`) or by column (`nested_columns`). Each flat name is
then a column (`key_columns`), or one of the sparse `extras`.
"""
