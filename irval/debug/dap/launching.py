"""From a `launch` request to what it asks to debug."""

import os
from collections.abc import Callable
from typing import TypeAlias

from irval.backend_gen.isa.targets import DEFAULT_TARGET
from irval.debug.attach.command import Command
from irval.debug.attach.debuggee import AttachedCommand
from irval.debug.attach.process import Streams, require_program
from irval.debug.dap import requests
from irval.debug.debuggee import Debuggee, SingleLaunch
from irval.debug.results import DebugError
from irval.debug.session import Session
from irval.device.state import DEFAULT_MAX_STEPS
from irval.launch.model import padded

Platform: TypeAlias = Callable[[Command], Command]
"""Puts a command on the OpenCL platform."""


def open_debuggee(
    arguments: requests.Launch, client: requests.Initialize, platform: Platform, output: Callable[[str, str], object]
) -> Debuggee:
    """`output` takes "stdout" or "stderr", and what a command or a kernel has written there."""
    folder = client.path_from_client(arguments.cwd)
    debuggee: Debuggee
    if arguments.command:
        debuggee = AttachedCommand(platform(_command(arguments, folder)), Streams(capture=output))
    else:
        debuggee = SingleLaunch(_session(arguments, folder, client))
    if len(arguments.work_item) > 3:
        raise DebugError("`workItem` has at most three coordinates.")
    debuggee.choose(padded(arguments.work_item, 0) if arguments.work_item else None)
    debuggee.print_to(lambda text: output("stdout", text))
    return debuggee


def _session(arguments: requests.Launch, folder: str, client: requests.Initialize) -> Session:
    for key, path in ("program", arguments.program), ("launch", arguments.launch):
        if not path:
            raise DebugError(f"`{key}` is missing. Give `program` and `launch`, or else `command`.")
    return Session.open(
        os.path.join(folder, client.path_from_client(arguments.program)),
        os.path.join(folder, client.path_from_client(arguments.launch)),
        target=arguments.target or DEFAULT_TARGET,
        simd=arguments.simd,
        max_steps=arguments.max_steps or DEFAULT_MAX_STEPS,
        check=arguments.check,
    )


def _command(arguments: requests.Launch, folder: str) -> Command:
    if arguments.program or arguments.launch or arguments.simd:
        raise DebugError("`command` does not go with `program`, `launch` or `simd`.")
    if folder and not os.path.isdir(folder):
        raise DebugError(f"`cwd` is no folder: {folder}.")
    command = Command(
        arguments.command,
        check=arguments.check,
        target=arguments.target,
        max_steps=arguments.max_steps,
        folder=folder or None,
        environment=arguments.env,
    )
    require_program(command)
    return command
