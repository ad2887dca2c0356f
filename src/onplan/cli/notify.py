"""The `notify test` command."""

import time

from onplan.cli.options import ConfigOption, command_group, open_installation
from onplan.cli.terminal import say
from onplan.core.errors import ConfigError, OnplanError
from onplan.mediator.state.notices.notice import trial_notice
from onplan.mediator.state.notices.sending import Undelivered, send

app = command_group("Notices of held calls.")


@app.command("test")
def try_targets(config: ConfigOption = None) -> None:
    """Send a test notice to each entry of `notify`."""
    with open_installation(config) as installation:
        targets, notice = installation.config.notify, trial_notice(installation.console_url, time.time())
    if not targets:
        raise ConfigError("The config has no `notify`. Add one, as docs/notices.md shows.")
    failures = 0
    for target in targets:
        try:
            send(target, notice)
        except Undelivered as failure:
            failures += 1
            say(f"{target.name}: {failure}", "red")
        else:
            say(f"{target.name}: sent", "green")
    if failures:
        raise OnplanError(f"{failures} of {len(targets)} got no notice. Check the URL, and that its service is up.")
