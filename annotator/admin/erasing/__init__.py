"""The places that an erasure and a purge have to clear, a module for each."""
