"""What `sq` starts the user's Python with. Any Python can read this file, so that one which is too old can say so."""

import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.stdout.write(sys.version.split()[0])
    sys.exit(110)

if sys.argv[1:] == ["check"]:
    from check import main
else:
    from sq._engine.main import main

main()
