from mjuglass.dataset import format_split_description, parse_split_description
from tests.dataset.helpers import make_record


def make_records(*sources):
    return [make_record(source, source=source, split="train") for source in sources]


def test_parse_split_description_inverts_format_despite_separators():
    methods = {
        "a, b": frozenset(["as imported"]),
        "c: d; e": frozenset(["by time group", "from lists of ids for val, test"]),
    }
    text = format_split_description(methods)
    assert parse_split_description(text, make_records(*methods)) == methods


def test_format_split_description_omits_sources_with_equal_methods():
    methods = dict.fromkeys(["a", "b"], frozenset(["by time group"]))
    assert format_split_description(methods) == "by time group"


def test_parse_split_description_skips_source_without_split():
    records = [*make_records("a"), make_record("b", source="b")]
    assert parse_split_description("by time group", records) == {"a": {"by time group"}}
