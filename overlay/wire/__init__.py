"""Identity, schema, envelope, frames, and who may receive what. No I/O."""
