"""What every tabular format shares, so that the same rows give the same model in each.

A format cuts its input into `batch.Batch`es of named columns. These become blocks (`blocks`) once
it is known what each column is for (`roles`) and what it holds (`kinds`, `numerals`, `dates`).
"""
