"""A posterior as its prior plus sites: updating, merging, leaving out, and shards."""
