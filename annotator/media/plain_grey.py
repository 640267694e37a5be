"""Decodes the commonest frames, upright JPEGs and 8-bit grey PNGs, straight into an array.

By way of Pillow's own copy of the pixels, that takes from a third longer to twice as long.
"""

from PIL import ExifTags, ImageFile

from annotator.media.limits import check_size
from ml.pupil import Array

_JPEG_END = b"\xff\xd9"  # Without it the file may be cut short, which libjpeg would fill with grey.
# Chunks that may turn a PNG, or give it transparency, pages, or a profile that libpng warns of.
_UNUSUAL_CHUNKS = (b"eXIf", b"Raw profile", b"XML:com", b"tRNS", b"acTL", b"iCCP")


def plain_grey(image: ImageFile.ImageFile, content: bytes) -> Array | None:
    """Return the grey pixels of a file of which Pillow has read the header, or None if it is no such frame."""
    import imagecodecs

    check_size(*image.size)
    grey: Array | None = None
    if image.format == "JPEG" and image.mode in ("L", "RGB") and content.endswith(_JPEG_END):
        if image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
            grey = imagecodecs.jpeg8_decode(content, outcolorspace="GRAYSCALE")
    elif image.format == "PNG" and image.tile[0].args == "L" and not any(each in content for each in _UNUSUAL_CHUNKS):
        grey = imagecodecs.png_decode(content)
    return grey
