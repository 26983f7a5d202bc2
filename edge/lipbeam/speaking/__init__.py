"""Who is speaking: which face has the floor, and which output of the separator is theirs."""
