"""The names and numbers of the ELF container, which the reader and the writer share."""

ELF_MAGIC = b"\x7fELF"
MACHINE_INTEL_GT = 205

SHT_ZEBIN_ZEINFO = 0xFF000011
SHT_ZEBIN_MISC = 0xFF000014

ZE_INFO = ".ze_info"
NIR_INFO = ".misc.irval"
BUILD_OPTIONS = ".misc.buildOptions"
COMPAT_NOTE = ".note.intelgt.compat"

NOTE_OWNER = "IntelGT"
NOTE_PRODUCT = 1
NOTE_VERSION = 4


class Malformed(Exception):
    """Part of a binary is not what the format says. The reader adds the file's name and makes it an InputError."""
