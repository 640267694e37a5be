"""Scripts that measure speed, memory and accuracy. docs/figures.md has their results, and how to run them."""

from annotator.runtime import configure_process

configure_process()  # as the command does
