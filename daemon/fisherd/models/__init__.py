"""The model file, and training, reloading and downloading."""
