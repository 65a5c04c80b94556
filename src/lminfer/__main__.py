"""`python -m lminfer`."""

from lminfer.cli import main

if __name__ == "__main__":
    main()
