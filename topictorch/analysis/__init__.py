"""Statistics on the scores of documents."""

# Each period as polars spells it, and in days; finest first. Here, since --help loads no polars.
PERIODS = {
    "day": ("1d", 1),
    "week": ("1w", 7),
    "month": ("1mo", 30.4),
    "quarter": ("1q", 91.3),
    "year": ("1y", 365.25),
    "decade": ("10y", 3652.5),
}
