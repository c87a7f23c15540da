"""The people folder, training, the model file and reloading."""
