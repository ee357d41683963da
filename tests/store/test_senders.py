from seaken.store.live import senders
from seaken.store.live.senders import SenderTracker

SINGLE, FIRST, SECOND = b"!AIVDM,1,1,", b"!AIVDM,2,1,", b"!AIVDM,2,2,"


def get_labels(*datagrams):
    tracker = SenderTracker()
    return [tracker.label_line(*datagram).split()[0].decode() for datagram in datagrams]


def test_restarted_receiver_has_no_station_name():
    assert get_labels(("a", 1, SINGLE), ("a", 2, SINGLE), ("a", 2, SINGLE)) == ["a:1", "a:2", "a:2"]


def test_changed_address_has_no_station_name(monkeypatch):
    monkeypatch.setattr(senders, "CONCURRENT_S", -1)
    assert get_labels(("a", 1, SINGLE), ("b", 1, SINGLE)) == ["a:1", "b:1"]


def test_concurrent_hosts_are_stations_from_their_next_message():
    labels = get_labels(("a", 1, FIRST), ("b", 1, SINGLE), ("a", 1, SECOND), ("a", 1, SINGLE))
    assert labels == ["a:1", "b:1,b", "a:1", "a:1,a"]


def test_interleaved_ports_of_one_host_are_stations():
    labels = get_labels(*[("a", port, SINGLE) for port in (1, 2, 1, 2)])
    assert labels[2:] == ["a:1,a:1", "a:2,a:2"]


def test_socket_per_datagram_keeps_a_message_under_one_sender():
    ports = [*range(40), 3, 5]
    labels = get_labels(*[("a", port, (FIRST, SECOND)[i % 2]) for i, port in enumerate(ports)])
    assert labels[::2] == labels[1::2] == [f"a:{port}" for port in ports[::2]]
