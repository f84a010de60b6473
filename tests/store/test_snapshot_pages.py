"""A snapshot that is fetched in pages is of one state of the memory."""

from types import SimpleNamespace

import pytest

from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.station.state.snapshots import fetch
from edge_runtime.station.teaching.selection import Selection
from tests.stations import opened, teach


def test_a_change_is_noticed_though_it_is_undone_before_the_last_page(tmp_path):
    def page_during_a_change(*arguments):
        batch = teach(station, "bolt", 1).batch
        try:
            return station.snapshots.page(*arguments)
        finally:
            station.undoing.undo(Selection(batch=batch), "tester")

    with opened(tmp_path) as station:
        teach(station, "nut")
        snapshots = SimpleNamespace(head=station.snapshots.head, page=page_during_a_change)
        with pytest.raises(EdgeRuntimeError, match="changed while it was being read"):
            fetch(snapshots, 1)
