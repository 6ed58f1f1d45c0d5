import pytest

from kseqrec import Catalog


def test_indices_depend_on_the_ids_alone():
    one, other = Catalog(["b", "a", "b"]), Catalog(["a", "b"], {"a": ["x"]})
    assert one.encode("ab").tolist() == other.encode("ab").tolist() == [2, 3]
    assert one.fingerprint == other.fingerprint != Catalog(["a", "c"]).fingerprint


def test_items_have_any_number_of_attributes_each_once():
    catalog = Catalog("abc", {"a": ["y", "x", "y"], "c": ["y"], "absent": ["z"]})
    assert catalog.attributes == ("x", "y")
    assert catalog.attribute_ids.tolist() == [[0, 0], [0, 0], [1, 2], [0, 0], [2, 0]]


def test_translation_goes_by_id():
    source, target = Catalog("abc"), Catalog("bcd")
    assert target.decode(target.translate(source.encode("cab"), source)).tolist() == ["c", "", "b"]


def test_json_keeps_everything():
    catalog = Catalog(["007", 'é"\n'], {"007": ["spy"]}, {"007": "Bond"})
    copy = Catalog.from_json(catalog.to_json())
    assert copy.items == ("007", 'é"\n')
    assert (copy.attributes_of("007"), copy.name_of("007")) == (["spy"], "Bond")


def test_an_empty_catalogue_is_refused():
    with pytest.raises(ValueError, match="at least one item"):
        Catalog([])
