"""The chain from inputs to outputs, which a stream, a file and an export all follow."""
