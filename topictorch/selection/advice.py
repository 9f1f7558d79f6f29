from topictorch.engines.local import record_warnings

noting_warnings = lambda _: record_warnings()  # noqa: E731  # MOVED: use engines.local.record_warnings()
