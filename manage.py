#!/usr/bin/env python
"""Django's commands in a checkout; an installed Headroom has `headroom manage`."""

import sys

from capacity.cli.main import main

if __name__ == "__main__":
    main(["manage", *sys.argv[1:]])
