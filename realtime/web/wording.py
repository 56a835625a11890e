"""Messages are written for the command line. On the page, their cures lie elsewhere."""

import re

PAGE_CURES = {
    r"give a site file with --config": "draw one yourself",
    r"--start gives it": "give it under Set up, Change",
    r"--start": "the start time",
    r"^(cannot save: )'(width|length|distance)_m'": r"\1the \2 under Speed",
    r"--fps": "the frame rate",
    r"; count into another folder, or set those results aside with --afresh": (
        "; count afresh, which sets those results aside, or undo the change"
    ),
}


def for_page(message: object) -> str:
    text = str(message)
    for pattern, cure in PAGE_CURES.items():
        text = re.sub(pattern, cure, text)
    return text.encode(errors="replace").decode()  # a file's name need not be valid text
