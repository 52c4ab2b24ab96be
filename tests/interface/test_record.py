"""The public interface keeps all that record.txt says of it."""

import pytest
import record
from headers import header_facts


@pytest.fixture(scope="module")
def now():
    return record.current()


def test_nothing_is_removed_or_changed(now):
    assert not (broken := record.breaks(record.recorded(), now)), "\n".join(broken)


def test_all_is_recorded(now):
    recorded = record.recorded()
    new = [subject for subject, fact in now.items() if recorded.get(subject) != fact]
    assert not new, "add these with: cmake --build build --target record_interface"


HEADER = """#include <stddef.h>
typedef enum wick_color { WICK_RED, WICK_BLUE } wick_color;
typedef struct wick_point { int x; short y; } wick_point;
typedef struct wick_options { size_t size; int depth; } wick_options;
int wick_draw(const wick_point *point);
"""


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("*point", "*where", None),
        ("WICK_BLUE", "WICK_BLUE, WICK_GREEN", None),
        ("int depth;", "int depth; int width;", None),
        ("int wick_draw", "int wick_erase(void); int wick_draw", None),
        ("WICK_RED", "WICK_GREEN, WICK_RED", "WICK_RED"),
        ("int depth;", "int width; int depth;", "wick_options"),
        ("short y;", "short y; short z;", "wick_point"),
        ("int x;", "float x;", "wick_point"),
        ("const wick_point", "wick_point", "wick_draw"),
        ("wick_draw", "wick_paint", "wick_draw"),
    ],
)
def test_a_break_is_told_from_growth(tmp_path, old, new, broken):
    (tmp_path / "old.h").write_text(HEADER)
    (tmp_path / "new.h").write_text(HEADER.replace(old, new))
    found = record.breaks(*(header_facts([name], [tmp_path]) for name in ("old.h", "new.h")))
    assert any(broken in each for each in found) if broken else not found


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [("a", "a=1", True), ("a=1", "a=2", False), ("a=1", "a", False), ("a", "ab=1", False)],
)
def test_a_default_may_be_gained_but_not_changed(old, new, is_kept):
    assert record.holds(("starts", [old]), ("starts", [new])) == is_kept
