//! The reader, on files in memory.
