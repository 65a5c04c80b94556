"""Writing files."""

import errno

from lminfer.errors import quoted
from lminfer.text.message import fixed, message

output_closed = fixed("Standard output is closed. Give --output FILE.")


@message
def would_overwrite(path: str) -> str:
    return (
        f"Writing '{path}' would overwrite an input: this result was made from that file. Choose "
        "another name."
    )


_NO_PERMISSION = "permission is denied. Choose a place that you may write to"
_NO_FOLDER = "its folder does not exist. Create the folder, or choose another path"
_CAUSES = {
    errno.ENOENT: _NO_FOLDER,
    errno.ENOTDIR: _NO_FOLDER,
    errno.EISDIR: "it is a folder. Give the name of a file",
    errno.ENOSPC: "the disk is full. Free some space, or choose another place",
    errno.EACCES: _NO_PERMISSION,
    errno.EPERM: _NO_PERMISSION,
    errno.EROFS: _NO_PERMISSION,
}


@message
def cannot_write(path: str, code: int | None, reason: str) -> str:
    return f"Cannot write '{path}': {_CAUSES.get(code or 0, reason)}."


@message
def not_a_table_format(suffix: str) -> str:
    return (
        f"Tables are not written as {quoted(suffix)}. Use .txt, .csv, .json, .md, .tex, .html, .docx or "
        ".xlsx."
    )


@message
def format_needs_a_file(format: str) -> str:
    return f"--format {format} is not text, so it needs a file. Give --output FILE.{format}."
