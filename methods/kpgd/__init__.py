"""K-partite graph detection: dense subnetworks, their parts, and the tests of both."""
