"""The training loop, checkpoints and shared layers. Everything here imports torch."""
