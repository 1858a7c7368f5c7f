import time


def eventually(check, timeout=30):
    """Call `check` until it returns something true without an AssertionError, and return that."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        is_last_try = time.monotonic() >= deadline
        try:
            value = check()
        except AssertionError:
            if is_last_try:
                raise
        else:
            if value:
                return value
            if is_last_try:
                raise AssertionError(f"the check still returned {value!r} after {timeout} s")
        time.sleep(0.1)
