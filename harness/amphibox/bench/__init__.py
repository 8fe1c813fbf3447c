"""`amphibox bench`. docs/performance.md has the method."""
