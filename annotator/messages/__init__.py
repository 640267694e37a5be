"""The library's results in words, for the views, commands and tasks that report them."""
