"""The lower layers of a Whisper encoder, run by ONNX Runtime in 8-bit integers."""
