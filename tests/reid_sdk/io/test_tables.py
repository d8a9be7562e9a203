import pytest

from reid_sdk import ReidError
from reid_sdk.io.tables import read_table


def read(tmp_path, data):
    (tmp_path / "t.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return [row.cells for row in read_table(tmp_path / "t.csv", ["path", "person"], ["camera"])]


@pytest.mark.parametrize(
    "text",
    [
        'path,person\n"a,b.jpg",Zoë\n',
        "\ufeffsep=;\r\nPath ; Person;\r\n;;\r\na,b.jpg; Zoë ;\r\n",
        "My people\n\nnote\tperson\tpath\n\tZoë\ta,b.jpg",
    ],
)
def test_a_spreadsheets_habits_change_nothing(tmp_path, text):
    assert read(tmp_path, text) == [{"path": "a,b.jpg", "person": "Zoë", "camera": ""}]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("path,person\na,b.jpg,Zoë", "line 2: more cells"),
        ("path,person\n\na.jpg,", "line 3: person is empty"),
        ("path,person,person\n", "two columns"),
        ("file,id\na.jpg,1", "no header"),
        ("path,person\na.jpg,Zoë".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_an_unclear_table_names_the_cause(tmp_path, data, cause):
    with pytest.raises(ReidError, match=cause):
        read(tmp_path, data)
