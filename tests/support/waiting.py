from time import monotonic, sleep  # By name, so that `skip_time` does not use up a wait.


def eventually(check, timeout=30):
    """Call `check` until it returns something true without an AssertionError, and return that."""
    __tracebackhide__ = True
    deadline = monotonic() + timeout
    while True:
        is_last_try = monotonic() >= deadline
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
        sleep(0.1)
