"""From text and a model to pooled hidden states. Importing this package does not import torch."""
