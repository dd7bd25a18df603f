"""CLUIE as an ONNX file. The graph is written from the weights, so exporting needs no torch."""
