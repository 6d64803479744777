"""The protobuf schema. After editing a .proto file, run `.ci/schema` to rebuild its module."""
