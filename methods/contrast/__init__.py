"""Contrast subgraphs: node sets that are denser in one group."""
