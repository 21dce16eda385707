import pytest

from svcca._base.text import read_text


@pytest.mark.parametrize("line", ["a\u200bb\u200bc", "a\xadb\xadc", "\x1b[31mred\x1b[0m", "ÀÁÂÃÄÅ"])
@pytest.mark.parametrize("tail", ["", "x"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_no_text_is_too_odd_for_its_own_encoding(tmp_path, line, tail, encoding):
    text = f"{line}\n" * 20 + tail
    (tmp_path / "text").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "text") == text


def test_a_legacy_code_page_is_not_taken_for_utf16(tmp_path):
    (tmp_path / "text").write_bytes("これはテストです。\n二行目です。\n".encode("shift_jis"))
    with pytest.raises(ValueError, match="is not UTF-8"):
        read_text(tmp_path / "text")
