"""The priors of `fit`: one that is given, one whose strength is learned, and the default."""
