"""Cells and rows that hold nothing."""

import polars as pl

from ad_table._wording import CountedNote

# Gaps in a number column only: elsewhere "None" may be a real category.
GAP_WORDS = ("", "-", "--", ".", "?", "\\n", "#n/a", "<na>", "n/a", "na", "nan", "none", "null")


def is_blank(frame: pl.DataFrame) -> pl.Series:
    blank = pl.repeat(True, frame.height, eager=True)
    for column in frame:
        if column.dtype == pl.String:
            blank &= column.str.strip_chars().fill_null("") == ""
        else:
            blank &= column.is_null()
        if not blank.any():  # most files are settled by their first column
            break
    return blank


def is_margin(name: str, column: pl.Series) -> bool:
    return not name.strip() and is_blank(column.to_frame()).all()


def without_blank_rows(
    frame: pl.DataFrame, notes: list[str], ends_file: bool = True
) -> pl.DataFrame:
    blank = is_blank(frame)
    if ends_file:
        end = 0 if blank.all() else int((~blank).arg_true()[-1]) + 1
        frame, blank = frame.head(end), blank.head(end)
    # In a file of one column, a blank line between values is a gap and keeps its place.
    if frame.width == 1 or not blank.any():
        return frame
    notes.append(CountedNote("skipped", int(blank.sum()), "blank row", "between the rows of data"))
    return frame.filter(~blank)
