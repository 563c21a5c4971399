"""Turning text into vectors, with a local ONNX model or an OpenAI-compatible endpoint."""
