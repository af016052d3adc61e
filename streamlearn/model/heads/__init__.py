"""The heads, one for each kind of target. The bandit's is in `model/bandit`."""
