"""Tests that start from every edge's t or F, and the permutation engine that they share."""
