//! Reads an agent folder.
