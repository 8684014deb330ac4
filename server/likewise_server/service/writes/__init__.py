"""The use cases that change cases, schemas and feedback. Each commits records to the journal."""
