import unicodedata

import pytest

from fisherd.errors import ConfigError
from fisherd.people import names
from fisherd.people.mentions import Mentions


@pytest.mark.parametrize(
    "name", ["", " ", "..", "../x", "a/b", ".nobody", "a\nb", "x" * 300, "Unknown", "unknown_faces"]
)
def test_a_name_is_never_a_path_or_a_placeholder(name):
    with pytest.raises(ConfigError):
        names.checked(name)


@pytest.mark.parametrize(("one", "other"), [("dan", "Dan"), ("ZOË", "Zoë"), ("STRAUSS", "Strauß")])
def test_case_makes_no_second_person(one, other):
    assert names.key(one) == names.key(other)
    assert names.best_spelling([one, other]) == other


@pytest.mark.parametrize(
    ("name", "path", "erased"),
    [
        ("Ann Lee", "ann_lee_3.jpg", "__3.jpg"),
        ("Ann Lee", "Ann-Lee-4.jpg", "_-4.jpg"),
        ("Ann Lee", "AnnLee5.jpg", "_5.jpg"),
        ("Ann Lee", "ann.lee/ANNLEE.jpg", "_/_.jpg"),
        ("Ann Lee", "withAnnLeeAtTheDoor.jpg", "with_AtTheDoor.jpg"),
        ("Ann Lee", "Lee, Ann.jpg", "_.jpg"),
        ("Ann Lee", "ann%20lee.jpg", "_.jpg"),
        ("Ann Lee", "annleeholiday/MRSANNLEE.jpg", "_holiday/MRS_.jpg"),
        ("Al Li", "alliance.jpg", "alliance.jpg"),
        ("Ann Lee", "joann_leeds.jpg", "joann_leeds.jpg"),
        ("Zoë", "ZOË.jpg", "_.jpg"),
        ("Zoë", unicodedata.normalize("NFD", "zoë 2.jpg"), "_ 2.jpg"),
        ("Zoë", "zoe_1.jpg", "__1.jpg"),
        ("Strauß", "STRAUSS.jpg", "_.jpg"),
        ("Иван", "ИВАН_Иванов.jpg", "__Иванов.jpg"),
        ("山田 太郎", "玄関山田太郎さん.jpg", "玄関_さん.jpg"),
        ("O'Neil", "oneil.jpg", "_.jpg"),
        ("Ann", "Ann/Annual.jpg", "_/Annual.jpg"),
        ("Ann", "ann_smith and ann.jpg", "ann_smith and _.jpg"),
        ("s1", "s10/s1.jpg", "s10/_.jpg"),
        ("+", "a+b.jpg", "a_b.jpg"),
    ],
)
def test_a_name_leaves_a_path_however_it_is_spelt(name, path, erased):
    assert Mentions([name], others=["Ann Smith"]).erased_from(path) == erased
