"""What a version's graphs compute: the networks, the blend and the baselines."""
