"""The dates of takes: ISO 8601 in UTC, to the second, so that they sort as text."""

import datetime

from recognizer.errors import SettingError

type DateLike = str | datetime.date


def get_current_date() -> str:
    return normalize_date(datetime.datetime.now(datetime.UTC))


def normalize_date(date: DateLike) -> str:
    """Return a date as it is stored. With no time it is midnight, and with no UTC offset it is local time."""
    try:
        moment = datetime.datetime.fromisoformat(str(date).strip()).astimezone(datetime.UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise SettingError(
            f"The date is {date!r}. Write it in ISO 8601, as 2027-01-31 or 2027-01-31T18:30:00Z."
        ) from error
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def format_local_date(date: str) -> str:
    """Format a stored date in local time, to the minute, in a form that `normalize_date` accepts."""
    return f"{datetime.datetime.fromisoformat(date).astimezone():%Y-%m-%d %H:%M}"
