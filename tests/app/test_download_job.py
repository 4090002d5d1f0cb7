"""A download goes on through clicks and reloads, and can be stopped."""

import pytest

from aoc_app.data.catalogue import all_entries
from aoc_app.jobs.downloads import download_of
from tests.app.test_pages import opened, text_of
from tests.file_server import hosting
from tests.support import wait_for


def press(app, label):
    [button] = [button for button in app.button if button.label == label]
    return button.click().run()


@pytest.mark.slow
def test_a_download_outlives_the_page_that_started_it(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    address = {"dataset": "organamnist", "variant": "aoc-caps"}
    with hosting() as host:
        monkeypatch.setitem(all_entries(), "organamnist", entry := host.entry)
        entry.file.parent.mkdir()
        entry.file.write_bytes(b"PK")
        host.answers += [404, "file", "cut", (429, 600)]
        app = opened("data", **address)
        assert "cut short" in text_of(app)
        press(app, "Download OrganAMNIST")
        wait_for(lambda: not download_of(entry).active)
        assert "answered 404" in text_of(app.run())
        press(app, "Go on downloading OrganAMNIST")
        wait_for(lambda: "10 minutes" in download_of(entry).progress.doing)

        reloaded = opened("train", **address)
        assert "Trying again in" in reloaded.get("progress")[0].proto.text
        press(reloaded, "Stop")
        wait_for(lambda: not download_of(entry).active)
        press(app.run(), "Go on downloading OrganAMNIST")
        wait_for(lambda: entry.present)
        assert not [button for button in app.run().button if "OrganAMNIST" in button.label]
        assert entry.file.read_bytes() == host.body
