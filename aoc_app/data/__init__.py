"""Datasets: the catalogue, their files, and augmentation. Only `augment` loads torch."""
