"""The use cases. Each reads one snapshot, or commits records to the journal."""
