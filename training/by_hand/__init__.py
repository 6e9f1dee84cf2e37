"""The training loop opened up, to learn from and to experiment with. See docs/by-hand.md."""
