"""What `plan` refuses to read. docs/plan.md states the same figures."""

MAX_FILE_BYTES = 4 * 2**30
MAX_DEPTH = 100
MAX_OBJECT_BYTES = 16 * 2**20  # An API server stores 1.5 MiB, and indentation adds to that.
MAX_OBJECT_VALUES = 500_000
MAX_ALIASED_VALUES = 1_000_000  # In one file.
CHARACTERS_PER_VALUE = 100  # A long text that an alias repeats counts as several values.

TOO_LARGE = f"it is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB: split it into several files"
TOO_DEEP = f"nesting is deeper than the limit of {MAX_DEPTH} levels"
OBJECT_TOO_LARGE = f"one object is larger than the limit of {MAX_OBJECT_BYTES // 2**20} MiB"
TOO_MANY_VALUES = f"one object has more than the limit of {MAX_OBJECT_VALUES:,} values"
TOO_MANY_ALIASES = f"YAML aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values"
