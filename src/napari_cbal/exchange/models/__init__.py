"""The file that holds a trained model."""
