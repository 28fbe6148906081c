"""Each end of the debugger's socket talks only to its own user, and a bug while a launch is set up is not hidden."""

import os
import socket
import sys
from contextlib import closing

from irval.debug.attach import wire
from irval.debug.attach.agent import offer_launch
from irval.debug.attach.remote import LaunchListener
from tests.debug.attach.test_attach import debug
from tests.debug.prompt.support import NIR, NIR_LAUNCH
from tests.debug.support import built, walk_launch

BUGGY_HOST = """
import sys
from irval.debug.attach import offers
from irval.device import load_kernel, load_launch, run
offers.HostedSession = lambda *arguments, **keywords: 1 / 0
run(load_kernel(sys.argv[1]), load_launch(sys.argv[2]))
"""


def _is_another_user(monkeypatch):
    monkeypatch.setattr(wire, "_peer_uid", lambda _: os.geteuid() + 1)


def test_a_launch_tells_another_users_socket_nothing(monkeypatch):
    with closing(LaunchListener()) as listener:
        with monkeypatch.context() as patch:
            _is_another_user(patch)
            assert offer_launch(listener.address, built("walk.nir"), walk_launch(), None) is None
        with closing(listener.accept()) as link:
            assert link._socket.recv(1) == b""


def test_the_debugger_turns_away_another_user(monkeypatch):
    _is_another_user(monkeypatch)
    with closing(LaunchListener()) as listener, socket.socket(socket.AF_UNIX) as stranger:
        stranger.connect(listener.address)
        assert listener.accept() is None
        assert stranger.recv(1) == b""


def test_a_bug_while_a_launch_is_set_up_gives_status_70(tmp_path):
    output, status = debug(tmp_path, ["run"], [sys.executable, "-c", BUGGY_HOST, NIR, NIR_LAUNCH])
    assert status == 70
    assert "internal error: ZeroDivisionError" in output
