"""Mail files, mailboxes, folders, index files and tables to batches of messages."""

from stream_nb.sources.base import Batch, Chunk, Item, ReadOptions
from stream_nb.sources.inputs import Inputs, read

__all__ = ["Batch", "Chunk", "Inputs", "Item", "ReadOptions", "read"]
