"""A time as an option gives it."""

from datetime import UTC, datetime

from isoup.learners.errors import UserError


def epoch_seconds(option: str, text: str, words: str) -> float:
    """ISO 8601, in UTC if it has no zone. `words` are what else the option takes."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise UserError(f"{option} {text}: give {words} or a time such as 2026-03-01T09:00Z") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
