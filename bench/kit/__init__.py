"""The GPU kit of docs/gpu-kit.md: `make` builds one, and `plan` runs it. It needs only the standard library."""
