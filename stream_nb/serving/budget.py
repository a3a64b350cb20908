"""The memory that clients may tie up."""

BUFFER_BYTES = 256 * 2**20
ALLOWANCE_BYTES = 128 * 2**10
"""What a connection may hold even when large uploads have spent the budget."""


class Budget:
    """Counts the bytes buffered by all front ends. Only the event loop touches it."""

    def __init__(self, size: int = BUFFER_BYTES) -> None:
        self.size = size
        self.used = 0

    def has_room(self, held: int, more: int) -> bool:
        return held + more <= ALLOWANCE_BYTES or self.used + more <= self.size
