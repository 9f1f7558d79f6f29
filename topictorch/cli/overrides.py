from topictorch.cli import compose as new
from topictorch.cli.arguments import parse
from topictorch.settings import config_dir
from topictorch.tasks.job import Job


def compose(arguments: list[str]) -> list[Job]:  # MOVED: use cli.compose.compose(parse(arguments))
    with config_dir((command := parse(arguments)).config_dir):
        return new.compose(command)[0]
