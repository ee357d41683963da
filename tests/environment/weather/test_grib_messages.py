import numpy as np
import pytest

from seaken.environment.weather.grib_messages import decode_message, scan_messages

eccodes = pytest.importorskip("eccodes")


def test_message_index_matches_eccodes(shared):
    path = shared / "weather/mixed-steps-yukon.grib"
    data, messages = path.read_bytes(), list(scan_messages(path, "yukon"))
    assert len(messages) == 9 * 744
    for message in messages[::29]:
        handle = eccodes.codes_new_from_message(
            data[message.offset : message.offset + message.length]
        )
        keys = ("cfVarName", "validityDate", "validityTime", "totalLength")
        expected = [eccodes.codes_get(handle, key) for key in keys]
        eccodes.codes_release(handle)
        day = int(f"{message.valid_time:%Y%m%d}")
        assert [message.series.name, day, message.valid_time.hour * 100, message.length] == expected


@pytest.mark.parametrize("rows", [1300, 2400])
def test_grib1_messages_over_8_mb(tmp_path, rows):
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
    for key, value in {"Ni": 3600, "Nj": rows, "bitsPerValue": 16}.items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, np.tile(np.arange(3600.0), rows))
    data = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    (tmp_path / "large").write_bytes(data + bytes(700) + data)
    first, second = scan_messages(tmp_path / "large", "large")
    assert (first.length, second.offset) == (len(data), len(data) + 700)
    assert decode_message(second)[-1, -1] == 3599
