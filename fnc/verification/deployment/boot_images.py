"""The files that boot ROMs take: UF2 for an RP2040, and Espressif's image for an ESP32-C3."""

import struct
from functools import reduce
from hashlib import sha256
from operator import xor

LOADER_BYTES = 256  # of an RP2040's second-stage loader, at the start of its flash

_UF2_MAGIC = 0x0A324655, 0x9E5D5157, 0x0AB16F30
_UF2_HAS_FAMILY = 0x2000
_UF2_RP2040 = 0xE48BFF56
_UF2_PAYLOAD = 256  # the only size that an RP2040 takes

_ESP_MAGIC = 0xE9
_ESP_DIO, _ESP_4MB_40MHZ = 2, 0x20  # how the ROM reads the flash: the way that suits every board
_ESP_NO_WP_PIN, _ESP32C3, _ESP_ANY_REVISION = 0xEE, 5, 0xFFFF
_ESP_CHECKSUM_SEED = 0xEF


def checked_loader(loader: bytes) -> bytes:
    """With CRC-32/MPEG-2 in its last word, without which an RP2040 does not start it."""
    crc = 0xFFFFFFFF
    for byte in loader[:-4]:
        crc ^= byte << 24
        for _ in range(8):
            crc = crc << 1 ^ 0x104C11DB7 if crc >> 31 else crc << 1
    return loader[:-4] + struct.pack("<I", crc)


def rp2040_uf2(content: bytes, start: int) -> bytes:
    offsets = range(0, len(content), _UF2_PAYLOAD)
    return b"".join(
        struct.pack(
            "<8I476sI",
            *(*_UF2_MAGIC[:2], _UF2_HAS_FAMILY, start + offset, _UF2_PAYLOAD),
            *(number, len(offsets), _UF2_RP2040),
            *(content[offset : offset + _UF2_PAYLOAD], _UF2_MAGIC[2]),
        )
        for number, offset in enumerate(offsets)
    )


def esp32c3_image(content: bytes, start: int) -> bytes:
    """For address 0 of the flash: one segment, which the ROM loads at `start` and enters there."""
    content += bytes(-len(content) % 4)
    image = struct.pack("<4BI", _ESP_MAGIC, 1, _ESP_DIO, _ESP_4MB_40MHZ, start)
    image += struct.pack("<B3xHBHH4x?", _ESP_NO_WP_PIN, _ESP32C3, 0, 0, _ESP_ANY_REVISION, True)
    image += struct.pack("<2I", start, len(content)) + content
    image += bytes(15 - len(image) % 16) + bytes([reduce(xor, content, _ESP_CHECKSUM_SEED)])
    return image + sha256(image).digest()
