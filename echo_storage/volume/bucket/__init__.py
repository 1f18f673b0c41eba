"""A volume in an S3 bucket. Conditional puts do the work of locks."""

from echo_storage.volume.bucket.client import connect
from echo_storage.volume.bucket.volume import ObjectVolume

__all__ = ["ObjectVolume", "connect"]
