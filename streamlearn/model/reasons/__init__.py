"""Why a row got its answer: the whole effect of each input column, beside a typical row."""
