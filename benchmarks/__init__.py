"""Scripts that measure speed, memory and accuracy. docs/figures.md has their results, and how to run them."""
