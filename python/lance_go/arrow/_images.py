"""Images as URIs, as the bytes of their files, or as tensors of one shape."""

from __future__ import annotations

import io
import json
import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ._extension import Extension, register

_HTTP_TIMEOUT_SECONDS = 60


class ImageScalar(pa.ExtensionScalar):  # type: ignore[misc]
    """One image."""

    def as_py(self, **kwargs: Any) -> Any:
        """The URI, the bytes or the flat list of pixels."""
        return None if self.value is None else self.value.as_py(**kwargs)


class ImageURIScalar(ImageScalar):
    """Where one image is."""


class EncodedImageScalar(ImageScalar):
    """One image file's bytes."""


class FixedShapeImageTensorScalar(ImageScalar):
    """One image's pixels."""


class ImageArray(pa.ExtensionArray):  # type: ignore[misc]
    """Images in any of the three forms."""

    @classmethod
    def from_array(cls, images: Any) -> Any:
        """Mark an Arrow array of text, bytes or tensors as images. Anything else lists URIs."""
        if isinstance(images, ImageArray):
            return images
        if isinstance(images, (pa.BinaryArray, pa.LargeBinaryArray)):
            return cls.from_storage(EncodedImageType(images.type), images)
        if isinstance(images, pa.FixedShapeTensorArray):
            kind = FixedShapeImageTensorType(images.type.value_type, images.type.shape)
            return cls.from_storage(kind, images.storage)
        return ImageURIArray.from_uris(images)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} images>"


class ImageURIArray(ImageArray):
    """Paths or URIs of images."""

    @classmethod
    def from_uris(cls, uris: pa.Array | Iterable[str | os.PathLike[str]]) -> Any:
        """Take an Arrow array of text, or any paths or URIs."""
        if isinstance(uris, (str, bytes)):
            raise TypeError("uris is a list of paths or URIs, not one")
        texts: Any = uris
        if not isinstance(uris, pa.Array):
            texts = pa.array([uri and os.fspath(uri) for uri in uris], pa.string())
        return cls.from_storage(ImageURIType(texts.type), texts)

    def read_uris(self, storage_type: pa.DataType = pa.binary()) -> Any:  # noqa: B008
        """Fetch each image, from a path, over HTTP, or from a store that pyarrow knows."""
        files = [None if uri is None else _fetch(uri) for uri in self.storage.to_pylist()]
        return self.from_array(pa.array(files, storage_type))


def _fetch(uri: str) -> bytes:
    import urllib.request

    import pyarrow.fs

    if uri.lower().startswith(("http://", "https://")):
        with urllib.request.urlopen(uri, timeout=_HTTP_TIMEOUT_SECONDS) as reply:
            return bytes(reply.read())
    files, path = (
        pyarrow.fs.FileSystem.from_uri(uri) if "://" in uri else (pyarrow.fs.LocalFileSystem(), uri)
    )
    with files.open_input_stream(path, compression=None) as file:
        return bytes(file.read())


class EncodedImageArray(ImageArray):
    """The bytes of image files."""

    def to_tensor(self, decoder: Callable[[pa.Array], Any] | None = None) -> Any:
        """Decode images of one shape. `decoder` turns all their bytes into one NumPy array."""
        pixels = (decoder or _decode)(self.storage)
        if not isinstance(pixels, pa.FixedShapeTensorArray):
            pixels = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ascontiguousarray(pixels))
        return self.from_array(pixels)


def _decode(files: pa.Array) -> Any:
    from PIL import Image

    if files.null_count:
        raise ValueError("a null image has no pixels: drop the nulls first")
    return np.stack([np.asarray(Image.open(io.BytesIO(file.as_py()))) for file in files])


class FixedShapeImageTensorArray(ImageArray):
    """The pixels of images of one shape."""

    def to_numpy(self) -> Any:
        """View the pixels as one array, whose first dimension counts the images."""
        if self.null_count:
            raise ValueError("a null image has no pixels: drop the nulls first")
        return self.storage.flatten().to_numpy().reshape(len(self), *self.type.shape)

    def to_encoded(
        self,
        encoder: Callable[[Any], Any] | None = None,
        storage_type: pa.DataType = pa.binary(),  # noqa: B008
    ) -> Any:
        """Encode the images, as PNG unless `encoder` turns all their pixels into an array of bytes."""
        return self.from_array(pa.array((encoder or _encode)(self.to_numpy()), storage_type))


def _encode(images: Any) -> list[bytes]:
    from PIL import Image

    files = [io.BytesIO() for _ in images]
    for pixels, file in zip(images, files, strict=True):
        Image.fromarray(pixels).save(file, "PNG")
    return [file.getvalue() for file in files]


class ImageURIType(Extension):
    """The type of an `ImageURIArray`."""

    def __init__(self, storage_type: pa.DataType = pa.string()) -> None:  # noqa: B008
        if storage_type not in (pa.string(), pa.large_string()):
            raise ValueError(f"storage_type must be a string type, not {storage_type}")
        super().__init__(storage_type, "lance.arrow.image_uri")

    def __arrow_ext_class__(self) -> type:
        return ImageURIArray

    def __arrow_ext_scalar_class__(self) -> type:
        return ImageURIScalar


class EncodedImageType(Extension):
    """The type of an `EncodedImageArray`."""

    def __init__(self, storage_type: pa.DataType = pa.binary()) -> None:  # noqa: B008
        if storage_type not in (pa.binary(), pa.large_binary()):
            raise ValueError(f"storage_type must be a binary type, not {storage_type}")
        super().__init__(storage_type, "lance.arrow.encoded_image")

    def __arrow_ext_class__(self) -> type:
        return EncodedImageArray

    def __arrow_ext_scalar_class__(self) -> type:
        return EncodedImageScalar


class FixedShapeImageTensorType(Extension):
    """The type of a `FixedShapeImageTensorArray`."""

    def __init__(self, arrow_type: pa.DataType, shape: Sequence[int]) -> None:
        self.arrow_type, self.shape = arrow_type, shape
        storage = pa.list_(arrow_type, math.prod(shape))
        super().__init__(storage, "lance.arrow.fixed_shape_image_tensor")

    def __arrow_ext_serialize__(self) -> bytes:
        return json.dumps({"shape": list(self.shape)}).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: pa.DataType, serialized: bytes) -> Any:
        return cls(storage_type.value_type, json.loads(serialized)["shape"])

    def __arrow_ext_class__(self) -> type:
        return FixedShapeImageTensorArray

    def __arrow_ext_scalar_class__(self) -> type:
        return FixedShapeImageTensorScalar


register(
    "lance.arrow", ImageURIType(), EncodedImageType(), FixedShapeImageTensorType(pa.uint8(), [1])
)
