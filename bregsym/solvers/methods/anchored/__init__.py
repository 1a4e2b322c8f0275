"""The methods for anchored kernels and block updates, which take their steps from `Update`."""
